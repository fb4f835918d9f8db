from unmurk.data import benchmark


def test_the_loader_benchmark_runs_and_the_store_stays_near_the_pngs(monkeypatch):
    monkeypatch.setattr(benchmark, "PAIRS", 1)
    (size,) = (row for row in benchmark.run() if row.unit == "MB")
    assert 0.5 * size.baseline < size.ours < 1.2 * size.baseline
