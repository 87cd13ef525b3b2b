<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="adds" time="0.001635" classname="test"/>
	<testsuite name="cart" time="0.002054" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="vm">
		<testcase name="totals" time="0.001592" classname="test" failure="Expected values to be strictly equal:4 !== 3">
			<failure type="testCodeFailure" message="Expected values to be strictly equal:4 !== 3">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

4 !== 3

    at new Promise (&lt;anonymous>)
    at Array.map (&lt;anonymous>) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  4 !== 3
  
      at TestContext.&lt;anonymous> (/home/dev/shop/cart.test.js:6:12)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.start (node:internal/test_runner/test:702:17)
      at node:internal/test_runner/test:1133:71
      at node:internal/per_context/primordials:482:82
      at new Promise (&lt;anonymous>)
      at new SafePromise (node:internal/per_context/primordials:450:29)
      at node:internal/per_context/primordials:482:9
      at Array.map (&lt;anonymous>) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 4,
    expected: 3,
    operator: 'strictEqual'
  }
}
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 2 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 136.316654 -->
</testsuites>
