"""What a beginner types either works, or is answered with what to type instead."""

import shlex
import shutil

import pytest

from support import PHOTO

ANSWERS = {
    "cat.jpg -k sharpen": "rgbconv apply photo.jpg",
    "blur cat.jpg": "rgbconv apply photo.jpg",
    "kernels gaussian:2": "kernels show",
    "apply cat.jpg sharpen": "--kernel sharpen",
    "apply cat.jpg -k sharpen out.jpg": "-o out.jpg",
    "apply cat.jpg -k gaussian --sigma 2": "gaussian:2",
    "apply cat.jpg -k gaussian(2)": "mean gaussian_blur or gaussian:2",
    "apply cat.jpg -k gaussian:2+sobel": "--then sobel",
    "apply cat.jpg -k magnitude": "--then magnitude",
    "apply cat.jpg -k sobel --magnitude": "--then magnitude",
    "apply cat.jpg -k sobel --then maxpool": "--then max:2",
    "apply cat.jpg -k sobel --gray": "mean or luma",
    "apply cat.jpg -k sharpen --quality 80": "--format jpg",
    "help apply": "rgbconv --help",
    "apply 1 2 3 4 -k box:3": "Put it in quotes",
    "apply [[1, 2], [3, 4]] -k box:3": "Put it in quotes",
    "apply cat.jpg -k sobel --bias 1 -2": "--bias 1,-2",
    "explain cat.jpg -k sobel --at 1, 2": "--at 1,2",
    "apply cat.jpg -k sobel -s 2": "--stride 2",
    "apply cat.jpg --maxpool 2": "--pool max:2",
    "apply cat.jpg --pool 2": "such as max:2",
    "apply '1 2; 3 4' -k '1 1' --bias 1,2": "2 biases, but a 2-D kernel makes 1 map",
    "apply '1 2; 3 4' -k [[[1,2]],[[3,4]]]": "[[[[1, 2]]], [[[3, 4]]]] is two filters",
    "apply '1 2 3 4' -k box:3": "you mean: 2×2: '[[1,2],[3,4]]'",
    "shapes 32x32x3 --filters 8": "--input 32x32x3",
    "shapes --network 'conv 3x3, relu'": "Conv2d(3, 8, 3)",
}


@pytest.mark.parametrize(("line", "fix"), ANSWERS.items())
def test_the_answer_holds_the_fix(rgbconv, line, fix):
    shutil.copy(PHOTO, "cat.jpg")
    outcome = rgbconv(*shlex.split(line))
    assert outcome.status and fix in outcome.err


def test_a_file_whose_name_is_a_number_is_still_an_input(rgbconv):
    shutil.copy(PHOTO, "1")
    shutil.copy(PHOTO, "2")
    assert rgbconv("stats", "1", "2").status == 0
    assert rgbconv("stats", "-k", "sobel", "--stride", "4", "2").status == 0


@pytest.mark.parametrize(
    ("kernel", "flags", "is_about_the_weights"),
    [
        ("1 2; 3", "", True),
        ('{"weights": [[1, 2], [3]]}', "", True),
        ('{"weights": [[1, "x"]]}', "", True),
        ('{"padding": 1}', "", True),
        ('{"weights": [[1, 2]], "padding": "x"}', "", False),
        ('{"weights": [[1, 2]], "version": 9}', "", False),
        ("1 2; 3 4", "--output-padding 1", False),
        ("1 2; 3 4", "--conv-transpose --output-padding 3", False),
        ("1 2; 3 4", "--groups 2", False),
        ("1 2; 3 4", "--scale 1,2", False),
    ],
)
def test_only_wrong_weights_get_an_example_kernel(rgbconv, kernel, flags, is_about_the_weights):
    outcome = rgbconv("shapes", "-k", kernel, *flags.split())
    assert outcome.status == 2
    assert ("A valid kernel" in outcome.err) == is_about_the_weights


@pytest.mark.parametrize("text", [r"1 -2\n-3 4", "1 -2 | -3 4"])
def test_other_ways_to_end_a_row(rgbconv, text):
    assert rgbconv("kernels", "show", text, "--json").record["weights"] == [[[[1, -2], [-3, 4]]]]
