"""Real servers without a GPU. `install.sh` sets them up."""

import os
from pathlib import Path

HOME = Path(os.environ.get("GPU_CI_HOME", ".gpu_ci")).absolute()
