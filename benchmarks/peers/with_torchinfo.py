import torch
import torchinfo

summary = torchinfo.summary(torch.nn.Conv2d(3, 64, 3), (1, 3, 224, 224), verbose=0)
print(f"{summary.total_params:,} {summary.total_mult_adds:,}")
