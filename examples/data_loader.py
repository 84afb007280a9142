"""A data loader: worker processes feed a training loop, and one is killed on the way.

Each epoch is one stream of two queues. A worker holds an index until it has put that sample, so the
index of a killed worker goes to another. A kill just after the put makes a sample come twice.

    python examples/data_loader.py
"""

import multiprocessing

import numpy as np

import tenq

SAMPLES, FEATURES, BATCH, EPOCHS, WORKERS = 512, 64, 32, 3, 3
TRUE_WEIGHTS = np.linspace(-1, 1, FEATURES)


def load(index: int) -> dict:
    features = np.random.default_rng(index).normal(size=FEATURES)
    return {"index": index, "features": features, "target": features @ TRUE_WEIGHTS}


def work(indices: tenq.Queue, samples: tenq.Queue) -> None:
    for epoch in range(EPOCHS):
        if epoch > 0:
            indices.reopen()
            samples.reopen()
        for index in indices:
            samples.put(load(index))
        # The loop ends only when no worker holds an index, so every sample has been put.
        samples.close()


def main() -> None:
    indices, samples = tenq.Queue(capacity=SAMPLES), tenq.Queue(capacity=2 * BATCH)
    workers = [
        multiprocessing.Process(target=work, args=(indices, samples), daemon=True)
        for _ in range(WORKERS)
    ]
    for worker in workers:
        worker.start()

    weights = np.zeros(FEATURES)
    for epoch in range(EPOCHS):
        indices.reopen()
        samples.reopen()
        for index in np.random.default_rng(epoch).permutation(SAMPLES):
            indices.put(index)
        indices.finish()

        seen, losses = set(), []
        for step, batch in enumerate(samples.batches(BATCH)):
            errors = batch["features"] @ weights - batch["target"]
            weights -= 0.2 * errors @ batch["features"] / len(errors)
            losses.append(np.mean(errors**2))
            seen.update(batch["index"].tolist())
            if (epoch, step) == (1, 4):
                workers[0].kill()
                print("killed a worker")
        print(f"epoch {epoch}: {len(seen)} of {SAMPLES} samples, loss {np.mean(losses):.4f}")

    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
