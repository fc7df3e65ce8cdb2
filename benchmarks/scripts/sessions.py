"""NumPy in functions: split a web log into sessions, and report on users and response times."""

import sys

import numpy as np

SESSION_TIMEOUT = 1800


def is_human(users: np.ndarray) -> np.ndarray:
    """Whether each request is from outside the busiest thousandth of the users."""
    ids, requests = np.unique(users, return_counts=True)
    return ~np.isin(users, ids[requests > np.quantile(requests, 0.999, method="higher")])


def session_lengths(users: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The number of requests in each session. The log is in order of time."""
    order = np.argsort(users, kind="stable")
    is_new = (np.diff(users[order]) != 0) | (np.diff(seconds[order]) > SESSION_TIMEOUT)
    return np.diff(np.flatnonzero(np.r_[True, is_new, True]))


def mean_by_page(pages: np.ndarray, latency: np.ndarray) -> np.ndarray:
    """The mean response time of each page."""
    _, codes, visits = np.unique(pages, return_inverse=True, return_counts=True)
    return np.bincount(codes, latency) / visits


def main() -> None:
    """Read the log, and write the report."""
    log = dict(np.load(sys.argv[1]))
    keep = is_human(log["users"])
    log = {name: column[keep] for name, column in log.items()}
    np.savez(
        sys.argv[2],
        sessions=np.histogram(session_lengths(log["users"], log["seconds"]), [1, 2, 5, 20, 999])[0],
        latency=np.percentile(log["latency"], [50, 95, 99]),
        by_page=mean_by_page(log["pages"], log["latency"]),
    )


if __name__ == "__main__":
    main()
