"""Notebooks, run by a real kernel."""

import html
import json
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "divergence-and-coalescing.ipynb"


def execute(notebook, folder, **options):
    NotebookClient(notebook, resources={"metadata": {"path": str(folder)}}, **options).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def drawn(output):
    """The data of the page in a run's frame."""
    (page,) = re.fullmatch(
        r'<iframe [^>]*sandbox="[a-z -]*" [^>]*srcdoc="([^"<>]*)"></iframe>', output.data["text/html"]
    ).groups()
    return json.loads(re.search(r'id="data">(.*?)</script>', html.unescape(page))[1])


def test_the_example_shows_what_its_text_says(tmp_path):
    _, step, loops, strides, naive, race, tiled = execute(nbformat.read(EXAMPLE, 4), tmp_path)

    def column(outputs, at):
        rows = outputs[-1].data["text/plain"].splitlines()
        return [float(row.split()[at]) for row in rows if row.rstrip()[-1].isdigit()]

    assert drawn(step[0])["launches"][0]["title"] == "step<<<1, 32>>>(out)"
    unsorted, in_order = column(loops, -2)
    assert unsorted > 5 * in_order
    assert column(strides, 1) == [4, 8, 16, 32]
    assert column(strides, 2) == sorted(set(column(strides, 2)))
    assert "b[column, row] = a[row, column]" in json.dumps(drawn(naive[-1]))
    assert re.search(r"race on tile.*\n *--> In\[6\]:7", race[-1].text)
    assert column(tiled, 3) == [4096, 512]


def test_the_magic_binds_a_module_takes_flags_and_shows_faults(tmp_path):
    kernel = ".kernel k(.ptr out) {\n st.global.u32 [out + %tid.x*4], N; // </script><b>\n}\n.const N = 1;"
    cells = [
        "import numpy as np, warpstep",
        f"%%sasm mine -D N=7\n{kernel}",
        "mine.k[1, 2](out := np.zeros(2, np.uint32)); print(out)",
        f"%%sasm --buffer 'out=u32[1]' --launch 'k<<<1,2>>>(out)'\n{kernel}",
        "%%sasm\n.kernel k() {\n ad.u32 %a, 1, 2;\n}",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    _, bound, used, (page, fault), (typo,) = execute(notebook, tmp_path, allow_errors=True)
    assert (bound, used[0].text) == ([], "[7 7]\n")
    assert drawn(page)["findings"][0]["kind"] == "out-of-bounds"
    assert (fault.ename, "<cell>:3" in fault.evalue) == ("KernelError", True)
    assert "<cell>:3" in typo.text
