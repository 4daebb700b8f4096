"""The paper's baselines. Their widths follow `channels`, and are as published at 512."""
