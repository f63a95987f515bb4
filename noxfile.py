"""Development tasks. `nox -l` lists them, and plain `nox` runs the tests and the linters."""

import functools
import os
import runpy
import shutil
from pathlib import Path

import nox

nox.options.sessions = ["tests", "lint"]
nox.options.reuse_venv = "yes"

PINNED_WRITER = runpy.run_path(str(Path(__file__).parent / "validator/gemini_conformance/version.py"))["PINNED_WRITER"]
PYTHON_VERSION = Path(__file__).with_name(".python-version").read_text().strip()
# For each system, the wheel tags that it accepts. pip adds the older tags itself only for macOS.
PLATFORMS = {
    **{
        f"glibc 2.28 {cpu}": [*(f"manylinux_2_{n}_{cpu}" for n in range(17, 29)), f"manylinux2014_{cpu}"]
        for cpu in ("x86_64", "aarch64")
    },
    **{f"musl 1.2 {cpu}": [f"musllinux_1_2_{cpu}", f"musllinux_1_1_{cpu}"] for cpu in ("x86_64", "aarch64")},
    **{f"macOS 13 {cpu}": [f"macosx_13_0_{cpu}"] for cpu in ("x86_64", "arm64")},
    "Windows amd64": ["win_amd64"],
}
MAIN_JOB = Path("tests/platforms/main_job.py").resolve()
PYPI_PEERS = ["harbor==0.26.0", "agentsview==0.46.1"]
NPM_PEERS = [f"@google/gemini-cli-core@{PINNED_WRITER}", "ccusage@20.0.24", "@tokscale/cli-linux-x64-gnu@4.17.0"]


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after `--` go to pytest."""
    session.install("-e", ".[test]")
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
@nox.parametrize("pytest", ["6.2.5", "7.0.1", "7.4.4"])
def plugin(session: nox.Session, pytest: str) -> None:
    """Test the pytest plugin in the older releases of pytest that a user may have."""
    session.install("-e", ".", f"pytest=={pytest}")
    session.run("python", "-m", "pytest", "tests/test_pytest_plugin.py")


@nox.session
def mutants(session: nox.Session) -> None:
    """Try every mutant, valid variation and combination of scopes on the whole corpus."""
    session.install("-e", ".[test]")
    session.run("pytest", "-n", "auto", "--whole-corpus", "tests/judge", "tests/scopes")


@nox.session(name="corpus-mutation")
def corpus_mutation(session: nox.Session) -> None:
    """Print the share of the example converter's mechanical mutants that the default run catches, and each survivor."""
    session.install("-e", ".")
    session.run("python", "-m", "tests.mutation", *session.posargs)


@nox.session
def redaction(session: nox.Session) -> None:
    """Measure redaction beside detect-secrets. After `--`: directories of ordinary code."""
    session.install(".", "detect-secrets==1.5.0")
    session.run("python", "-m", "tests.redaction", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, then strict mypy and import-linter on the source."""
    session.install("-e", ".[lint]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(reuse_venv=False)
def package(session: nox.Session) -> None:
    """Install a wheel, and run the main job from outside the checkout."""
    session.install(".", "pytest")
    session.chdir(session.create_tmp())
    session.run("pytest", MAIN_JOB)


def build_compiled(session: nox.Session, directory: str | Path) -> None:
    session.run("pip", "wheel", "-q", "--no-deps", "-w", directory, ".", env={"HATCH_BUILD_HOOKS_ENABLE": "1"})


def build_compiled_wheel(session: nox.Session) -> Path:
    directory = Path(session.create_tmp(), "compiled-wheel").resolve()
    shutil.rmtree(directory, ignore_errors=True)
    build_compiled(session, directory)
    return next(directory.glob("*.whl"))


@nox.session
def dist(session: nox.Session) -> None:
    """Put the plain wheel in dist/, and a compiled one. Needs a C compiler."""
    session.run("pip", "wheel", "-q", "--no-deps", "-w", "dist", ".")
    build_compiled(session, "dist")


@nox.session(reuse_venv=False)
def builds(session: nox.Session) -> None:
    """Show that the plain and the compiled build give the same bytes and verdicts on the whole corpus."""
    fingerprints = {}
    for build, source in (("plain", "."), ("compiled", build_compiled_wheel(session))):
        session.run("pip", "uninstall", "-qy", "gemini-conformance", silent=True)
        session.install(str(source))
        if f"{build} build" not in str(session.run("gemini-conformance", "--version", silent=True)):
            session.error(f"This is not the {build} build.")
        fingerprints[build] = str(session.run("python", "tests/fingerprint.py", silent=True)).splitlines()
    if differing := set(fingerprints["plain"]) ^ set(fingerprints["compiled"]):
        session.error(f"The builds differ on: {', '.join(sorted({line.split()[0] for line in differing}))}")
    session.log(f"The builds agree on {len(fingerprints['plain'])} cases.")


@nox.session(reuse_venv=False)
def compiled(session: nox.Session) -> None:
    """Run the tests on the compiled build. Arguments after `--` go to pytest."""
    session.install(f"{build_compiled_wheel(session)}[test]")
    session.run("pytest", *session.posargs)


def download_wheels(session: nox.Session, directory: Path, tags: list[str], *extra_packages: str) -> None:
    dependencies = nox.project.load_toml("pyproject.toml")["project"]["dependencies"]
    target = [f"--python-version={PYTHON_VERSION}", *(f"--platform={tag}" for tag in tags)]
    session.run(
        "pip",
        "download",
        "-qq",
        "--only-binary=:all:",
        "-d",
        directory,
        *target,
        *dependencies,
        *extra_packages,
        log=False,
    )


@nox.session
def wheels(session: nox.Session) -> None:
    """Prove that every dependency has a wheel for each supported system."""
    session.install("pip>=26")
    for system, tags in PLATFORMS.items():
        session.log(system)
        download_wheels(session, Path(session.create_tmp()), tags)


@nox.session(reuse_venv=False)
def windows(session: nox.Session) -> None:
    """Run the main job on Windows Python under Wine. Needs Wine 9 or later, micromamba and x86_64-w64-mingw32-gcc."""
    work_directory = Path(session.create_tmp()).resolve()
    session.install("pip>=26")
    session.run("pip", "wheel", "-q", "--no-deps", "-w", work_directory / "wheels", ".")
    # pip chooses by the markers of the system that it runs on, so it would leave out colorama.
    download_wheels(session, work_directory / "wheels", PLATFORMS["Windows amd64"], "pytest", "colorama")
    settings = {
        "CONDA_OVERRIDE_WIN": "10",
        "WINEPREFIX": str(work_directory / "wine"),
        "WINEPATH": f"Z:{work_directory}/python/Library/bin",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",  # No downloads, and no desktop menus.
    }
    run = functools.partial(session.run, env=settings, external=True, silent=True)
    run(
        "micromamba",
        "create",
        "-y",
        "-p",
        work_directory / "python",
        "--platform=win-64",
        "-c",
        "conda-forge",
        f"python={PYTHON_VERSION}",
    )
    try:
        run("wine", "winecfg", "-v", "win10")
        library = work_directory / "wine/drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            run("x86_64-w64-mingw32-gcc", "-shared", "-o", library, "tests/platforms/process_prng.c", "-ladvapi32")
        session.chdir(work_directory)
        python = ("wine", "venv/Scripts/python.exe", "-m")
        run("wine", "python/python.exe", "-m", "venv", "venv")
        run(*python, "pip", "install", "--no-index", "--find-links=wheels", "gemini-conformance", "pytest")
        print(run(*python, "pytest", f"Z:{MAIN_JOB}", *session.posargs))
    finally:
        run("wineserver", "--wait")


@nox.session
def browser(session: nox.Session) -> None:
    """Test the HTML report in Chromium, which must be on PATH."""
    session.install("-e", ".[test]", "playwright")
    session.run("chromium", "--version", external=True)
    session.run("pytest", "tests/report/test_browser.py")


@nox.session
def picture(session: nox.Session) -> None:
    """Write docs/report.png, the README's picture of a report. Needs Chromium on PATH."""
    session.install("-e", ".[test]", "playwright", "pillow")
    session.run("python", "-m", "tests.report.picture")


@nox.session
def tutorial(session: nox.Session) -> None:
    """Follow the tutorial on the whole corpus."""
    session.install("-e", ".[test]")
    session.run("pytest", "--whole-corpus", "tests/test_tutorial.py")


def install_npm_peers(session: nox.Session, packages: list[str]) -> Path:
    directory = Path(session.create_tmp()).resolve()
    session.run_install(
        "npm", "install", "--prefix", directory, "--ignore-scripts", "--no-audit", *packages, external=True
    )
    return directory / "node_modules"


@nox.session
def bench(session: nox.Session) -> None:
    """Time both builds beside the fastest peers. After `--`: group names, `--harbor PYTHON`, `--node-modules DIR`."""
    session.install(".")
    options: list[str | Path] = [*session.posargs]
    if "--harbor" not in options:
        harbor = Path(session.create_tmp(), "harbor").resolve()
        session.run("python", "-m", "venv", harbor, external=True)
        session.run(harbor / "bin" / "pip", "install", "-q", PYPI_PEERS[0], external=True)
        options += ["--harbor", harbor / "bin" / "python"]
    if "--node-modules" not in options:
        options += ["--node-modules", install_npm_peers(session, NPM_PEERS[:1])]
    compiled_environment = Path(session.create_tmp(), "compiled").resolve()
    session.run("python", "-m", "venv", "--clear", compiled_environment)
    session.run(compiled_environment / "bin" / "pip", "install", "-q", build_compiled_wheel(session), external=True)
    session.run("python", "-m", "tests.benchmarks", *options, "--compiled", compiled_environment / "bin" / "python")


@nox.session
def scoreboard(session: nox.Session) -> None:
    """Install the pinned readers, and write docs/scoreboard.md. After `--`: cases to print it for, or `--reuse`."""
    readers = nox.project.load_toml("docs/shims/readers.toml").values()
    session.install("-e", ".", *PYPI_PEERS, *(f"{r['pypi']}=={r['version']}" for r in readers if "pypi" in r))
    modules = install_npm_peers(session, [*NPM_PEERS, *(f"{r['npm']}@{r['version']}" for r in readers if "npm" in r)])
    shims = shutil.copytree("docs/shims", modules.parent, dirs_exist_ok=True)
    programs = [session.bin, modules / ".bin", modules / "@tokscale/cli-linux-x64-gnu/bin", os.environ["PATH"]]
    paths = {"PATH": os.pathsep.join(map(str, programs)), "NODE_PATH": str(modules), "PYTHONUTF8": "1"}
    page = session.run("python", "-m", "tests.scoreboard", shims, *session.posargs, env=paths, silent=True, stderr=None)
    if set(session.posargs) - {"--reuse"}:
        print(page)
    else:
        Path("docs/scoreboard.md").write_text(str(page), encoding="utf-8")


@nox.session
def oracle(session: nox.Session) -> None:
    """Compare with gemini-cli's own recorder and loader. Needs Node.js and npm."""
    session.install("-e", ".[test]")
    session.run("pytest", "tests/oracle/against_gemini_cli.py", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Write the pages that are generated from the code, and corpus/manifest.json."""
    session.install("-e", ".[test]")
    for name, module in (("rules", "rulebook"), ("fields", "field_table")):
        code = f"from gemini_conformance.report.{module} import render_markdown; print(render_markdown(), end='')"
        Path(f"docs/{name}.md").write_text(str(session.run("python", "-c", code, silent=True)), encoding="utf-8")
    session.run("python", "-m", "tests.corpus.manifest")


@nox.session
def writer(session: nox.Session) -> None:
    """Drive the real pinned gemini-cli through a few scenarios. Needs Node.js and npm."""
    session.install("-e", ".[test]")
    session.run("pytest", "tests/capture/real_writer.py", *session.posargs)


@nox.session
def corpus(session: nox.Session) -> None:
    """Record the captured cases again, or those named after `--`, and update their snapshots. Needs Node.js and npm."""
    session.install("-e", ".[test]")
    session.run("python", "-m", "tests.capture.recapture", *session.posargs)
