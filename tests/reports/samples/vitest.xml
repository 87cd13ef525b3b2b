<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="2" failures="1" errors="0" time="0.017191358">
    <testsuite name="src/cart.test.js" timestamp="2027-01-02T13:33:25.379Z" hostname="vm" tests="2" failures="1" errors="0" skipped="0" time="0.017191358">
        <testcase classname="src/cart.test.js" name="cart &gt; adds" time="0.003417112">
        </testcase>
        <testcase classname="src/cart.test.js" name="cart &gt; totals" time="0.010917233">
            <failure message="expected 4 to be 3 // Object.is equality" type="AssertionError">
AssertionError: expected 4 to be 3 // Object.is equality

- Expected
+ Received

- 3
+ 4

 ❯ src/cart.test.js:5:19
            </failure>
        </testcase>
    </testsuite>
</testsuites>
