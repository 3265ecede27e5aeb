import numpy as np
import torch

from common import arguments, run

photos, weights, stride, folder = arguments()
bank = torch.from_numpy(np.load(weights))
if len(photos) > 1:
    torch.set_num_threads(1)


def convolve(pixels):
    x = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2).float()
    maps = torch.nn.functional.conv2d(x, bank, stride=stride, padding=bank.shape[-1] // 2)
    return maps[0].contiguous().numpy()


run(convolve, photos, folder)
