"""Write docs/report.png: the top of the report on the tutorial's converter, with its first bug."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tests.report.browser import launch_chromium
from tests.support.files import PROJECT
from tests.support.pages import read_code_blocks, run_shell

COMMAND = (
    "gemini-conformance run --case captured/basics --report html=report.html -- python3 convert.py {input} {output}"
)
WIDTH, COLOURS = 1100, 48

with TemporaryDirectory() as directory, launch_chromium() as browser:
    (converter,) = (body for _, body, name in read_code_blocks("docs/tutorial.md") if name == "convert.py")
    Path(directory, "convert.py").write_text(converter)
    run_shell(COMMAND, directory)
    page = browser.new_page(viewport={"width": WIDTH, "height": 2000})
    page.goto(Path(directory, "report.html").as_uri())
    card = page.locator(".card").first.bounding_box()
    screenshot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": card["y"] + card["height"] + 10})
Image.open(io.BytesIO(screenshot)).quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(
    PROJECT / "docs/report.png", optimize=True
)
