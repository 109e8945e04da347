from edge.config.node import NodeSettings
from edge.node import identity


def test_cloned_cards_in_different_boards_get_different_but_lasting_names(monkeypatch):
    found = []
    for serial in (b"board 1", b"board 2", b"board 1"):
        monkeypatch.setattr(identity, "_hardware_mark", lambda serial=serial: serial)
        found.append(
            (identity.identify(NodeSettings()).node, identity.identify(NodeSettings(id="x")).client_id)
        )
    assert found[0] == found[2]
    assert not set(found[0]) & set(found[1])
