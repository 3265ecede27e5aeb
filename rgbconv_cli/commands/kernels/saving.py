"""Writing a kernel file."""

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.kernel_file import format_kernel
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
from rgbconv_cli.output.protection import protect
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

# A file's rows count towards its limit too. With one weight in each row, they are half its values.
_MOST_WEIGHTS = limits.DOCUMENT_VALUES // 2


def save_kernel(kernel: KernelSpec, path: str) -> None:
    """Write a kernel as JSON, or as YAML if the path ends so. It must be small enough to read."""
    if not (path == STDOUT or is_stream(path) or path.lower().endswith(library.EXTENSIONS)):
        raise UsageError(f"{spell('output', path)}: a kernel file's name ends in .json or .yaml")
    protect(path, kernel.files)
    assert kernel.conv.weights is not None
    limits.check("weights in a kernel file", kernel.conv.weights.size, _MOST_WEIGHTS)
    text = format_kernel(kernel, as_yaml=path.lower().endswith((".yaml", ".yml"))).encode()
    limits.check("bytes in a kernel file", len(text), limits.DOCUMENT_BYTES)
    with writing(path) as file:
        file.write(text)
