"""Regenerate the typed message stubs from proto/. Usage: generate_stubs.py [OUTPUT_ROOT]."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "csi_driver/rpc/wire"

if __name__ == "__main__":
    output = sys.argv[1] if len(sys.argv) > 1 else ROOT
    subprocess.run(
        [
            sys.executable,
            "-m",
            "grpc_tools.protoc",
            # Mapping the folder onto the package makes the generated imports absolute.
            f"-I{PACKAGE}=proto",
            f"--python_out={output}",
            f"--mypy_out=quiet:{output}",
            *(f"{PACKAGE}/{proto.name}" for proto in sorted((ROOT / "proto").glob("*.proto"))),
        ],
        cwd=ROOT,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )
