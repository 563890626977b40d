# shellcheck shell=bash disable=SC2154
# passes_in_a_browser NAME: runs NAME.spec.js of utils/report/tests/browser, which drives Chromium with Playwright.
# Its pages and screenshots are left in the folder "pages" of the test.
browser_tests=$PWD/utils/report/tests/browser

passes_in_a_browser() {
    needs chromium "$node/bin/playwright"
    PAPI=$papi CHROMIUM=$(command -v chromium) PAGES=$work/pages PATH=$node/bin:$PATH NODE_PATH=$node/lib/node_modules \
        playwright test --config "$browser_tests" "$1.spec.js"
}
