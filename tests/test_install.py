"""The package works away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.tools import ROOT


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.timeout(900)
def test_the_demo_runs_when_installed_from_a_wheel_and_from_git(tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "csi_driver", source / "csi_driver", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (("init",), ("add", "."), ("commit", "-m", "test")):
        run(*git, *arguments)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
    run(sys.executable, "-m", "venv", venv)
    [wheel] = tmp_path.glob("*.whl")
    for origin in (wheel.as_uri(), f"git+file://localhost{source}"):
        run(
            venv / "bin/pip",
            "install",
            "--no-compile",
            "-c",
            ROOT / "requirements/dev.txt",
            f"ebs-csi[sandbox] @ {origin}",
        )
        assert "KMS" in run(venv / "bin/ebs-csi", "demo", cwd="/")
        run(venv / "bin/pip", "uninstall", "--yes", "ebs-csi")
