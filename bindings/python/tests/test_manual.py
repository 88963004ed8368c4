"""The manual's page, as a reader would type it."""

import re
import runpy


def test_its_examples_run(programs, tmp_path, monkeypatch):
    page = (programs.parent / "docs" / "python.md").read_text("utf-8")
    script = tmp_path / "manual.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    monkeypatch.chdir(programs.parent)
    assert runpy.run_path(str(script))["x"][0] == 126
