import pytest

from textclf_spark.counting import buckets


@pytest.mark.parametrize("cores", [2, 3, 200])
@pytest.mark.parametrize("megabytes", [1_300, 5_000, 100_000])
def test_counts_are_merged_in_whole_rounds_of_tasks(cores, megabytes):
    partitions, count = buckets._size_shuffle(cores, megabytes << 20)
    assert partitions % cores == count % partitions == 0
    assert megabytes / partitions <= 160
