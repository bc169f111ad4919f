"""Time a PyTorch epoch of the network of `edge-train --preset recogniser`."""

import argparse
import gzip
import time
from pathlib import Path

import torch
from torch import nn

BATCH_SIZE = 128


def read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    """Return the contents of a gzipped IDX file from offset header_bytes."""
    data = bytearray(gzip.decompress(path.read_bytes()))
    return torch.frombuffer(data, dtype=torch.uint8)[header_bytes:]


def build_recogniser() -> nn.Module:
    """Return the network, with pooling before each ReLU: equivalent and cheaper."""
    return nn.Sequential(
        nn.Conv2d(1, 50, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(50, 50, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.4),
        nn.Linear(800, 200),
        nn.ReLU(),
        nn.Dropout(0.4),
        nn.Linear(200, 10),
    )


def time_epochs(images: torch.Tensor, labels: torch.Tensor, layout: str) -> None:
    """Print the time of each of two epochs; the first includes warming up."""
    network = build_recogniser()
    for weights in network.parameters():
        if weights.dim() == 4:
            weights.data = weights.data.to(memory_format=getattr(torch, layout))
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    cross_entropy = nn.CrossEntropyLoss(label_smoothing=0.1)
    for epoch in (1, 2):
        wall, cpu = time.perf_counter(), time.process_time()
        for batch in torch.split(torch.randperm(len(labels)), BATCH_SIZE):
            optimizer.zero_grad()
            loss = cross_entropy(network(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
        print(
            f"{layout}, epoch {epoch}: {time.perf_counter() - wall:.1f} s wall, "
            f"{time.process_time() - cpu:.1f} s CPU, loss {loss.item():.2f}"
        )


def main() -> None:
    """Time both of PyTorch's memory layouts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the directory of MNIST's .gz files")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(1)
    pixels = read_idx(args.mnist / "train-images-idx3-ubyte.gz", 16)
    labels = read_idx(args.mnist / "train-labels-idx1-ubyte.gz", 8).long()
    print(f"PyTorch {torch.__version__}, {args.threads} threads")
    for layout in ("contiguous_format", "channels_last"):
        time_epochs(pixels.reshape(-1, 1, 28, 28) / 255, labels, layout)


if __name__ == "__main__":
    main()
