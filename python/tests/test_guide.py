"""The code in the guide and in the READMEs runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    "pages", [["docs/python.md", "README.md"], ["python/README.md"]], ids=str
)
def test_the_code_of_a_page_runs(pages, tmp_path):
    # The README's lines use the folder of birds that the guide writes.
    for page in pages:
        blocks = re.findall(
            r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL
        )
        assert blocks
        subprocess.run(
            [sys.executable, "-W", "error", "-c", "\n".join(blocks)],
            cwd=tmp_path,
            check=True,
        )
