import pytest

VITEST = "vitest run --reporter=default --reporter=junit --outputFile.junit=junit.xml"
MOCHA = "mocha --reporter xunit -O output=junit.xml"
NODE = "node --test --test-reporter=junit --test-reporter-destination=junit.xml"


def package(*needs, **scripts):
    manifest = {"devDependencies": dict.fromkeys(needs, "*"), "scripts": scripts}
    return {"package.json": manifest, "test/cart.js": ""}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "npm install --no-audit --no-package-lock"),
        ({"package-lock.json": {}}, "npm ci"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        ({"yarn.lock": "# yarn lockfile v1"}, " yarn@1"),
        ({"yarn.lock": "__metadata:"}, "@yarnpkg/cli-dist@4"),
        (
            {"package.json": {"packageManager": "pnpm@9.1.0+sha1.0", "scripts": {"test": "x"}}},
            "m@9.1.0",
        ),
    ],
)
def test_the_lock_file_names_the_manager(scratch, files, words):
    assert words in scratch.setup(package("mocha") | files)[0]


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "vitest --watch --bail 1 --coverage"}, VITEST),
        ({"test": "npm run lint && npm run unit", "lint": "x", "unit": "vitest run"}, VITEST),
        ({"test": "run-s 't:*'", "t:a": "c8 --100 node --test test/*.js"}, f"{NODE} test/*.js"),
        ({"test": "cross-env TZ=UTC mocha -R spec 'a b/*.js'"}, f"TZ=UTC {MOCHA} 'a b/*.js'"),
        (
            {"pretest": "yarn build", "build": "tsc", "test": "mocha out"},
            f"tsc || true\n{MOCHA} out",
        ),
        ({"prepare": "husky && tsc", "test": "mocha out"}, f"tsc || true\n{MOCHA} out"),
        (
            {"test": "npm run build && mocha", "build": "eslint . && a | b > c 2>&1 && node d.js"},
            f"a | b > c 2>&1\nnode d.js\n{MOCHA}",
        ),
        ({"test": "npm run build && mocha", "build": "cd a && b"}, f"(cd a; b)\n{MOCHA}"),
        ({"test": "c8 --include a.js --100 npm run unit && tsd", "unit": "mocha"}, MOCHA),
        (
            {"test": "cross-env TZ=UTC run-s build unit", "build": "tsc", "unit": "mocha"},
            f"TZ=UTC tsc || true\nTZ=UTC {MOCHA}",
        ),
        ({"pretest": "rm -rf tmp && mkdir tmp", "test": "mocha"}, f"mkdir -p tmp\n{MOCHA}"),
        (
            {"prepare": "tsc", "test": "cp a.json out && mocha"},
            f"tsc || true\ncp a.json out\n{MOCHA}",
        ),
        ({"test": "nyc ./node_modules/.bin/_mocha"}, MOCHA),
        (
            {"test": "node --a --b node_modules/mocha/bin/mocha.js"},
            f"NODE_OPTIONS='--a --b' {MOCHA}",
        ),
        ({"test": "tape test/*.js | tap-spec"}, f"{NODE} test/*.js"),
        ({"test": 'tape "test/*.js"'}, f"{NODE} test/*.js"),
        ({"test": "tape 'test/**/*.js'"}, f"{NODE} $(find test -name '*.js')"),
        ({"test": "npm test && node test.js"}, "npm test"),
        ({"test": 'echo "Error: no test specified" && exit 1'}, MOCHA),
    ],
)
def test_tests_run_as_the_projects_script_runs_them(scratch, scripts, expected):
    assert list(scratch.commands(package("mocha", **scripts)).values()) == [expected]


@pytest.mark.parametrize(
    ("version", "reporting"),
    [
        ("^14.10.7", "--no-coverage -R xunit > junit.xml"),
        ("^21.0.0", "--disable-coverage --allow-empty-coverage -R junit --reporter-file=junit.xml"),
    ],
)
def test_tap_reports_as_its_version_can(scratch, version, reporting):
    files = package(test="standard && tap --100 -R terse test/*.js")
    files["package.json"]["devDependencies"] = {"tap": version}
    assert scratch.commands(files) == {"tap": f"tap test/*.js {reporting}"}


def test_jest_gets_its_reporter_without_a_change_to_the_project(scratch):
    assert scratch.setup(package("jest"))[-1].endswith("--prefix ~/.local jest-junit@16")


def test_linters_keep_their_scripts_arguments(scratch):
    lint = "eslint -f compact --ext ts src gone/*.ts --fix; prettier --write gone 'src/**'"
    files = package("eslint", "prettier", "typescript", lint=lint) | {"src/cart.ts": ""}
    assert scratch.commands(files | {".eslintrc.json": "", "tsconfig.json": ""}) == {
        "eslint": "eslint --ext ts src",
        "tsc": "tsc --noEmit --pretty false",
        "prettier": "prettier --check 'src/**' 2>&1",
    }
    assert scratch.tasks()["prettier"].fix == ("prettier", "--write", "src/**")


def test_a_tool_that_is_installed_but_not_configured_is_left_out(scratch):
    assert list(scratch.tasks(package("eslint", "prettier", "typescript", "mocha"))) == ["mocha"]


def test_a_package_that_does_not_compile_is_still_set_up(scratch):
    install, *rest = scratch.setup(package("mocha", prepare="tsc"))
    assert install.endswith("--ignore-scripts")
    assert rest == ["npm rebuild", "npm run prepare || true"]


@pytest.mark.parametrize(
    ("wanted", "files", "as_a_library", "pinned"),
    [
        ("4.9.4", {}, True, False),
        ("4.9.4", {"package-lock.json": {}}, False, False),
        ("^7.0.0", {}, False, False),
        ("latest", {}, False, False),
        (
            "latest",
            {"tsconfig.json": {"compilerOptions": {"moduleResolution": "Node"}}},
            True,
            True,
        ),
    ],
)
def test_types_are_checked_however_far_dependencies_have_drifted(
    scratch, wanted, files, as_a_library, pinned
):
    manifest = {"package.json": {"devDependencies": {"typescript": wanted}}, "tsconfig.json": {}}
    assert ("getPreEmitDiagnostics" in scratch.commands(manifest | files)["tsc"]) is as_a_library
    assert ("typescript@5" in scratch.chain().setup) is pinned


def test_a_release_without_its_sources_has_no_types_to_check(scratch):
    compiled = {"tsconfig.json": {"compilerOptions": {"outDir": "lib"}}, "lib/cart.d.ts": ""}
    assert list(scratch.tasks(package("typescript", "mocha") | compiled)) == ["mocha"]
