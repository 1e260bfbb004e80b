"""Seconds for one ESMDA update of 1000 parameters, 1000 observations and 200 members."""

import statistics
import timeit

import numpy as np
from iterative_ensemble_smoother import ESMDA

random = np.random.default_rng(1)
members, predictions, data = random.normal(size=(1000, 200)), random.normal(size=(1000, 200)), random.normal(size=1000)


def update() -> None:
    smoother = ESMDA(np.ones(1000), data, alpha=1, seed=1)
    smoother.prepare_assimilation(Y=predictions)
    smoother.assimilate_batch(X=members)


print([statistics.median(timeit.repeat(update, number=1, repeat=30))])
