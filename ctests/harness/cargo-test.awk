# Turns the output of `cargo test -- --show-output` into one PASS, FAIL or SKIP line for each test.
# Other lines pass through, indented, except for what passing tests print.

function report(    i, name, verdict) {
    for (i = 1; i <= count; i++) {
        name = names[i]
        verdict = verdicts[name]
        if (verdict == "SKIP" && reasons[name] ~ /^needs / && ENVIRON["TEST_REQUIRE_TOOLS"] != "")
            verdict = "FAIL"
        print verdict " rust/" crate "/" name (name in reasons ? ": " reasons[name] : "")
    }
    count = 0
    split("", reasons)
    fflush()
}

/^ +Running / { crate = $NF; gsub(/^.*\/|-[0-9a-f]+\)$/, "", crate); next }
/^ +Doc-tests / { crate = $2; next }
/^test result: / { report(); section = ""; next }
/^test .* \.\.\. / {
    name = outcome = $0
    gsub(/^test | \.\.\. .*$/, "", name)
    sub(/^.* \.\.\. /, "", outcome)
    names[++count] = name
    verdicts[name] = outcome == "ok" ? "PASS" : outcome ~ /^ignored/ ? "SKIP" : "FAIL"
    if (sub(/^ignored, /, "", outcome)) reasons[name] = outcome
    next
}
/^(successes|failures):$/ { section = $0; next }
section == "successes:" && /^---- .* stdout ----$/ { name = substr($0, 6, length($0) - 17) }
section == "successes:" && sub(/^[Ss]kipped[:,]? */, "") { verdicts[name] = "SKIP"; reasons[name] = $0 }
section == "successes:" || /^$/ || /^running [0-9]+ test/ || /^all doctests ran/ { next }
{ print "    " $0; fflush() }
END { report() }
