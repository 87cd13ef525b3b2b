<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="2" failures="1" errors="0" time="0.507">
  <testsuite name="cart" errors="0" failures="1" skipped="0" timestamp="2027-01-02T13:33:26" time="0.333" tests="2">
    <testcase classname="cart adds" name="cart adds" time="0.003">
    </testcase>
    <testcase classname="cart totals" name="cart totals" time="0.003">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 3
Received: 4
    at Object.toBe (/home/dev/shop/cart.test.js:4:19)
    at Promise.finally.completed (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/home/dev/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/home/dev/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/home/dev/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/home/dev/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
  </testsuite>
</testsuites>