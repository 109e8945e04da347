from edge.analysis.cache import EvidenceCache


def test_the_oldest_entries_make_room(tmp_path):
    cache = EvidenceCache(tmp_path, most_bytes=1_000_000)
    for n in range(401):
        cache.put(b"%d" % n, bytes(10_000))
    kept = [n for n in range(401) if b"%d" % n in cache]
    assert 50 < len(kept) <= 100
    assert kept == list(range(kept[0], 401))


def test_a_damaged_cache_is_started_afresh(tmp_path):
    EvidenceCache(tmp_path).close()
    [file] = tmp_path.iterdir()
    file.write_bytes(b"not a database" * 99)
    EvidenceCache(tmp_path).close()
    cache = EvidenceCache(tmp_path)
    cache.put(b"key", b"value")
    assert cache.get(b"key") == b"value"


def test_a_cache_that_cannot_be_written_is_named_once_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = EvidenceCache(tmp_path / "file/cache")
    cache.put(b"key", b"value")
    assert cache.get(b"key") is None
    assert caplog.text.count("cannot be used") == 1
