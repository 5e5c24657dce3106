from aiops.core.configuration import configuration_read, read_once


def test_each_call_of_a_function_that_reads_once_begins_with_nothing():
    reads = []
    read = configuration_read(lambda: reads.append(1) or len(reads))

    @read_once()
    def work():
        return read(), read()

    assert [work(), work()] == [(1, 1), (2, 2)]
