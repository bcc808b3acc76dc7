"""The optional training dependencies."""

from importlib.util import find_spec

from hapweave.support.errors import UsageError


def require_torch(job: str) -> None:
    """Raise with the install command if `job` cannot run for lack of the `train` extra."""
    if find_spec("torch") is None or find_spec("onnx") is None:
        raise UsageError(
            f'{job} needs torch and onnx. In a checkout of hapweave, run: pip install ".[train]"'
        )
