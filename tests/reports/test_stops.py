import pytest

from tests.reports.reading import read

A_TYPE_ERROR = "src/price.ts(1,14): error TS2322: Type 'string' is not assignable.\n"


@pytest.mark.parametrize(
    ("line", "cut_short"),
    [
        ("node_modules/@types/node/ffi.d.ts(214,23): error TS1005: ';' expected.", True),
        (
            "\x1b[96msrc/price.ts\x1b[0m:1:9 - error\x1b[90m TS1109: \x1b[0mExpression expected.",
            True,
        ),
        ("error TS2688: Cannot find type definition file for 'minimatch'.", True),
        ("tsconfig.json(3,5): error TS5107: Option 'target=ES5' is deprecated.", True),
        ("tsconfig.json(3,5): error TS5023: Unknown compiler option 'erasable'.", False),
        ("src/price.ts(1,8): error TS1192: Module 'fs' has no default export.", False),
        ("src/price.ts(1,23): error TS2688: Cannot find type definition file for 'x'.", False),
    ],
)
def test_tsc_checks_no_types_after_an_error_in_syntax_or_settings(line, cut_short):
    assert read("text", f"{A_TYPE_ERROR}{line}\n").cut_short is cut_short
