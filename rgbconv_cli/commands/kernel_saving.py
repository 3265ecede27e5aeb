"""Writing a kernel file."""

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.kernel_file import format_kernel
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
from rgbconv_cli.output.destination import protect
from rgbconv_cli.planning import limits


def save_kernel(kernel: KernelSpec, path: str) -> None:
    """As JSON, unless the name asks for YAML."""
    if not (path == STDOUT or is_stream(path) or path.lower().endswith(library.EXTENSIONS)):
        raise UsageError(f"-o {path}: a kernel file's name ends in .json or .yaml")
    protect(path, kernel.files)
    assert kernel.conv.weights is not None
    limits.check("weights in a kernel file", kernel.conv.weights.size, limits.DOCUMENT_VALUES // 2)
    text = format_kernel(kernel, as_yaml=path.lower().endswith((".yaml", ".yml"))).encode()
    limits.check("bytes in a kernel file", len(text), limits.DOCUMENT_BYTES)
    with writing(path) as file:
        file.write(text)
