from kraftbot.tasks.reports import ReportContext, read_report

TREE = "/home/dev/shop"
FILES = (
    "cart.test.js",
    "cart/cart.go",
    "docs/read me.md",
    "shop/__init__.py",
    "shop/cart.py",
    "src/cart.js",
    "src/cart.test.js",
    "src/lib.rs",
    "src/main/java/com/shop/Cart.java",
    "src/price.ts",
    "src/test/java/com/shop/CartTest.java",
    "tests/__init__.py",
    "tests/test_cart.py",
    "web/src/cart.js",
)


def read(format, data, **context):
    defaults = {"task": "verify.main.check", "tree": TREE, "files": FILES}
    data = data.encode() if isinstance(data, str) else data
    return read_report(format, data, ReportContext(**defaults | context))


def places(report):
    return [(finding.severity, finding.place) for finding in report.findings]


def messages(report):
    return [finding.message for finding in report.findings]
