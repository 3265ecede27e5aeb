"""The preprocessing and the labels that timm and Transformers save beside a model."""
