import re
from pathlib import Path

import pytest

from edge.config.file import parse_config
from edge.config.template import commented_yaml
from edge.system.errors import InputError

CLEAN = "node:\n  id: hřeben\ndetect:\n  gunshot:\n    threshold: 0.8\n"


def parse(text):
    return parse_config(text if isinstance(text, bytes) else text.encode(), Path("/site/node.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detect:\n  gunshot:\n    treshold: 1", 'line 3: unknown key "treshold"; did you mean "threshold"?'),
        ("mqtt:\n  hots: x", 'line 2: unknown key "hots"; did you mean "host"?'),
        ("node:\n  id: a\n  id: b", 'line 3: "id" is already on line 2'),
        ("detect:\n  gunshot:\n    threshold: 80", "line 3: detect.gunshot.threshold is '80'"),
        ("detect:\n  gunshot:\n    threshold: 0,8", "line 3: detect.gunshot.threshold should be a number"),
        ("detect:\n  gunshot:\n    threshold: nan", "line 3"),
        ("detect:\n  gunshot: 0.8", "line 2: detect.gunshot needs indented"),
        ("mqtt:\n  host: mqtt://x:1883", "line 2: mqtt.host: give a bare name"),
        ("mqtt:\n  port: 1883", "line 1: mqtt.host is missing"),
        ("mqtt:\n  host: x\n  tls: maybe", "line 3: mqtt.tls should be true or false"),
        ("mqtt:\nhost: x", 'line 2: "host" does not belong here; indent it under mqtt'),
        ("node:\n\tid: x", "line 2: found character '\\t' that cannot start any token; indent with spaces"),
        ("node:\n  id: a/#", "line 2: node.id is 'a/#'"),
        ("node:\n  id: “a”", "line 2: these are curly quotes"),
        ("node:\n  latitude: 50", "line 1: node: give both latitude and longitude"),
        ("audio:\n  device: 1", "line 2: audio.device is '1': give the device's name"),
        ("audio:\n  device: plughw:1,0", "give the device's name or a part of it"),
        ("battery:\n  file: /x/voltage_now", "line 1: battery: a voltage depends on"),
        ("a: &a [*a]", "refer to itself"),
        ("node:\n  id: é".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_a_mistake_gets_its_line_and_the_likely_fix(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \r\n"),
        CLEAN.replace("0.8", '"8e-1"'),
        f"---\n{CLEAN}mqtt:\n  # host: x\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert parse(text).model_dump() == parse(CLEAN).model_dump()


def test_text_that_looks_like_a_number_stays_text():
    config = parse("node: {id: 007}\nmqtt: {host: x, username: no, password: 1e3}")
    assert (config.node.id, config.mqtt.username) == ("007", "no")
    assert config.mqtt.password.get_secret_value() == "1e3"


def test_tls_is_the_default_and_paths_start_at_the_file():
    config = parse("node: {state_dir: state}\nmqtt: {host: x}")
    assert (config.mqtt.tls, config.mqtt.address) == (True, ("x", 8883))
    assert config.node.state_dir == Path("/site/state")


def test_an_anchor_bomb_is_refused_as_a_key_and_as_a_value():
    anchors = ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(29))
    with pytest.raises(InputError, match=r"line 1: a key should be plain text"):
        parse(f"? [&a0 x, {anchors}]\n: 1")
    with pytest.raises(InputError, match="too many values"):
        parse(f"detect: [&a0 x, {anchors}]")


def test_anchors_share_settings():
    config = parse("detect:\n  gunshot: &g {threshold: 0.8, hits: 2}\n  chainsaw: {<<: *g, hits: 3}")
    assert (config.detect["chainsaw"].threshold, config.detect["chainsaw"].hits) == (0.8, 3)


@pytest.mark.parametrize(
    "line",
    [
        "password: hunter2",
        'password: "hunter2',
        "password: [hunter2]",
        "pasword: hunter2",
        "password: *hunter2",
    ],
)
def test_errors_never_show_a_password(line):
    with pytest.raises(InputError) as caught:
        parse(f"mqtt:\n  host: x\n  {line}\n")
    assert "hunter2" not in str(caught.value)


def test_every_setting_in_the_template_is_valid_once_uncommented():
    assert parse(commented_yaml()).mqtt is None
    config = parse(re.sub(r"(?m)^( +)# (?=\w+:|Parus major:)", r"\1", commented_yaml()))
    assert config.mqtt.username == config.node.id == "ridge-07"
    assert config.detect["Parus major"].hits == 2
