# shellcheck shell=bash disable=SC2154
# passes_in_a_browser NAME: runs NAME.spec.js of utils/report/tests/browser, which drives Chromium with Playwright.
# Its pages and screenshots are left in build/pages.
browser_tests=$PWD/utils/report/tests/browser
pages=$PWD/build/pages

passes_in_a_browser() {
    needs chromium "$node/bin/playwright"
    PAPI=$papi CHROMIUM=$(command -v chromium) PAGES=$pages/$1 PATH=$node/bin:$PATH NODE_PATH=$node/lib/node_modules \
        playwright test --config "$browser_tests" "$1.spec.js"
}
