"""The transposed convolution as a layer."""

from math import prod

from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning.geometry import Border, Pair, Shape, Window
from rgbconv_cli.planning.layers import Conv, Effect
from rgbconv_cli.planning.spread import place_transposed
from rgbconv_cli.spelling import spell


class ConvTranspose(Conv):
    """A transposed convolution. Its weights have the filters first, like those of any Conv."""

    is_transposed = True

    @property
    def type(self) -> str:
        return "conv_transpose"

    @property
    def gain(self) -> float:
        """The mean factor for a flat area. Each input is shared among stride × stride outputs."""
        return super().gain / prod(self.window.stride)

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        maps = self.maps_from(shape[0])
        spread = place_transposed(self.window, self.output_padding, shape[1:])
        output_shape = (maps, *spread.output_size)
        filter_shape = self.filter_shape(shape[0])
        # Each place of the input meets every weight, even where the product is then cut off.
        mult_adds = prod(shape[1:]) * maps * prod(filter_shape)
        if self.has_bias:
            mult_adds += prod(output_shape)
        return Effect(
            output_shape,
            (self.filters, *filter_shape),
            self.bias_count,
            mult_adds,
            links=(spread.rows.links(), spread.columns.links()),
            spread=spread,
        )


def check_transposed(window: Window, output_padding: Pair, border: Border) -> None:
    """Refuse the settings that make no sense for a transposed convolution, as PyTorch does."""
    if border != "zeros":
        raise UsageError(
            f"{spell('border', border)} cannot be used with a transposed convolution, "
            "which cuts its padding off the output and has nothing to fill",
            "Leave it out.",
        )
    if any(output_padding) and window.padding == "same":
        raise UsageError(
            "padding 'same' already makes the output size × stride, so it takes no output padding",
            "Leave the output padding out, or give the padding as a number.",
        )
    for added, stride, dilation in zip(output_padding, window.stride, window.dilation, strict=True):
        if added >= max(stride, dilation):
            raise UsageError(
                f"the output padding ({added}) must be smaller than "
                f"the stride ({stride}) or the dilation ({dilation})",
                "Use a smaller output padding or a larger stride.",
            )


def output_padding_error() -> UsageError:
    """Make the error for an output padding on an ordinary convolution."""
    return UsageError(
        f"{spell('output_padding')} is only for a transposed convolution",
        f"Add {spell('conv_transpose', True)}, or leave it out.",
    )
