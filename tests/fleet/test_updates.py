"""From `forest-edge update` to real nodes, through a provisioned Mosquitto."""

import random
import time
import zipfile

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.cli import update as update_command
from edge.config.file import load_config
from edge.fleet import keys
from edge.fleet.updates import files_of
from edge.models.bundle import load_bundle, save_bundle, shipped
from edge.mqtt.backoff import Backoff
from edge.mqtt.connection import Connection
from edge.mqtt.messages.update import CHUNK_BYTES, Offer, OfferedFile, chunk_topic, offer_topic, signed
from edge.node import update_store, updates
from edge.node.startup import started
from edge.node.update_trial import try_bundle
from edge.node.updates import BROKER_WITHIN_S, PROBATION_S
from tests.broker import free_port, wait_for
from tests.deploy.installed_broker import accepted
from tests.fleet.provisioned import DrivenNode, DroppingRelay, ProvisionedFleet, forest_edge
from tests.samples import entries

SHIPPED = load_bundle(shipped("sounds"), "sounds")
NEW_BYTES = 6 * CHUNK_BYTES + 100


def new_bundle(folder, changes=None, **manifest):
    """The shipped model under another name, with one file that no node has."""
    files = {name: SHIPPED.read(name) for name in SHIPPED.manifest.sha256}
    files["extra.bin"] = random.Random(folder.name).randbytes(NEW_BYTES)
    manifest = SHIPPED.manifest.model_copy(update={"name": folder.name} | manifest)
    return save_bundle(folder, manifest, files | (changes or {}), "")


class Site(ProvisionedFleet):
    def __init__(self, folder, names, models):
        super().__init__(folder, names)
        self._models, self._running = models, []

    def boot(self, name="ridge", config=None):
        self._running.append(DrivenNode(config or self.config(name), self._models))
        return self._running[-1]

    def reboot(self, driven):
        driven.node.close()
        self._running.remove(driven)
        return self.boot(driven.node.identity.node)

    def send(self, bundle, nodes=("ridge",)):
        self.sender.send("sounds", bundle.version, files_of(bundle), nodes)
        return bundle

    def send_settings(self, text):
        self.sender.send("settings", "settings", {"settings.yaml": text.encode()}, ["ridge"])

    def retain(self, topic, payload):
        with Connection(load_config(self.folder / "keys/updater.yaml").mqtt, "updater") as connection:
            assert accepted(connection, topic, payload, retain=True)

    def update(self, *arguments, status=0):
        return forest_edge("update", *arguments, "--fleet", self.folder, status=status)

    def close(self):
        for driven in self._running:
            driven.node.close()
        self.broker.stop(kill=True)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(Backoff, "next_s", lambda self: 0.1)
    monkeypatch.setattr("edge.fleet.updates._QUIET_S", 0.3)


@pytest.fixture
def untried(monkeypatch):
    """For tests of what comes before and after the trial."""
    monkeypatch.setattr(updates, "try_bundle", lambda bundle: iter([None]))


@pytest.fixture
def site(tmp_path, models):
    site = Site(tmp_path, ["ridge", "valley"], models)
    yield site
    site.close()


def until(driven, state, seconds=0.0):
    def reached():
        return next(
            (found for _ in range(5) if (found := driven.step(seconds) or driven.report(state))), None
        )

    return wait_for(reached, what=f"an update that is {state}")


def passed(driven):
    until(driven, "probation")
    driven.step(PROBATION_S)
    return until(driven, "active")


def test_a_bundle_waits_for_an_absent_node_is_tried_and_outlasts_a_restart(site, tmp_path):
    bundle = new_bundle(tmp_path / "tuned")
    assert "to ridge" in site.update("send", bundle.path, "--node", "ridge")
    site.broker.stop()
    site.start()
    site.reload()
    ridge = site.boot()
    until(ridge, "trying")
    assert ridge.sounds == SHIPPED.version
    passed(ridge)
    assert ridge.node.budget.spent < 2 * NEW_BYTES, "the files that it had were fetched again"
    ridge = site.reboot(ridge)
    assert ridge.sounds == bundle.version
    wait_for(lambda: ridge.step() or ridge.node.link.acknowledged)
    printed = site.update("status")
    assert f"sounds {bundle.version}: active" in printed and "valley  never connected" in printed

    site.update("revert", "sounds")
    passed(ridge)
    assert ridge.sounds == SHIPPED.version
    assert not list((ridge.node.setup.config.node.state_dir / "updates").glob("*/*"))


def test_what_only_fine_tuning_reads_is_not_sent_and_the_node_runs_without_it(site, tmp_path, untried):
    bundle = site.send(new_bundle(tmp_path / "tuned", {"tuning.npz": bytes(100 * CHUNK_BYTES)}))
    passed(ridge := site.boot())
    assert ridge.node.budget.spent < 2 * NEW_BYTES
    assert ridge.sounds == bundle.version
    assert not list(ridge.node.setup.config.node.state_dir.rglob("tuning*"))


@pytest.mark.parametrize("kind", ["sounds", "species"])
def test_the_shipped_models_pass_the_trial(kind):
    assert len(list(try_bundle(load_bundle(shipped(kind), kind)))) == 40


def test_a_bundle_reaches_40_nodes_over_links_that_drop(tmp_path, models, untried):
    names = [f"node-{number:02}" for number in range(40)]
    site = Site(tmp_path, names, models)
    relay = DroppingRelay(site.broker.port, most_bytes=6 * CHUNK_BYTES)
    try:
        bundle = site.send(new_bundle(tmp_path / "tuned"), names)
        nodes = [site.boot(config=site.config(name, port=relay.port)) for name in names]

        def all_are(*states):
            return all([driven.step() or any(map(driven.report, states)) for driven in nodes])  # noqa: C419

        wait_for(lambda: all_are("probation"), 300)
        for driven in nodes:
            driven.step(PROBATION_S)
        wait_for(lambda: all_are("active"), 300)
        assert {driven.sounds for driven in nodes} == {bundle.version}
        assert relay.drops >= len(nodes)
    finally:
        relay.close()
        site.close()


def test_a_download_resumes_after_a_restart(site, tmp_path, untried):
    bundle, ridge = site.send(new_bundle(tmp_path / "tuned")), site.boot()
    file = OfferedFile.of(bundle.read("extra.bin"))
    wait_for(lambda: ridge.step() or chunk_topic("forest", file.sha256, 3) in ridge.node.link.retained.wanted)
    site.retain(chunk_topic("forest", file.sha256, 0), b"")
    passed(ridge := site.reboot(ridge))
    assert ridge.sounds == bundle.version


def test_a_download_takes_only_the_bytes_that_the_day_has_left_over(site, tmp_path, monkeypatch, untried):
    site.send(new_bundle(tmp_path / "tuned"))
    day_s = time.time() // 86_400 * 86_400
    monkeypatch.setattr(time, "time", lambda: day_s + 86_399)
    ridge = site.boot()
    ridge.node.budget.daily_kb = 45
    wait_for(lambda: ridge.step() or ridge.node.budget.spent > 33_000)
    for _ in range(10):
        time.sleep(0.03)
        ridge.step()
    assert ridge.report("downloading") and ridge.node.budget.spent <= 45_000
    assert len(ridge.node.link.retained.wanted) == 3
    monkeypatch.setattr(time, "time", lambda: day_s + 2 * 86_400 - 1)
    until(ridge, "probation")


def test_no_chunk_is_asked_for_while_alerts_wait(site, tmp_path, monkeypatch, untried):
    backlogs, subscribe = [], Connection.subscribe
    site.send(new_bundle(tmp_path / "tuned"))
    ridge = site.boot()
    outbox = ridge.node.outbox

    def noting(connection, topics, options):
        if "forest-updates" in topics[0]:
            backlogs.append(outbox.tally().backlog)
        subscribe(connection, topics, options)

    monkeypatch.setattr(Connection, "subscribe", noting)
    until(ridge, "downloading")
    site.broker.stop()
    wait_for(lambda: ridge.node.link.problems)
    outbox.add(entries(*["gunshot"] * 100))
    ridge.step()
    site.start()
    until(ridge, "probation")
    assert len(backlogs) > 3 and not any(backlogs)


class TestWhatIsRefused:
    def offer(self, site, key=None, **fields):
        signer = keys.update_signer(key or (site.folder / "keys/update.key").read_bytes())
        offer = Offer(
            **{"node": "ridge", "kind": "sounds", "serial": 5, "name": "other", "files": {}} | fields
        )
        return signed(offer, signer.sign(offer.encode()))

    def test_a_bad_signature_or_an_offer_for_another_place(self, site):
        ridge = site.boot()
        for payload, cause in [
            (self.offer(site, keys.new_update_key()), "signature"),
            (self.offer(site, node="valley"), "signed for valley"),
            (self.offer(site).replace(b'"serial":5', b'"serial":6'), "signature"),
            (self.offer(site, kind="species"), "as species"),
            (b"x", "signature"),
        ]:
            site.retain(offer_topic("forest", "ridge", "sounds"), payload)
            wait_for(lambda cause=cause: cause in until(ridge, "refused").error)
            assert (len(ridge.updater.reports), ridge.sounds) == (1, SHIPPED.version)

    def test_a_replayed_older_offer_even_after_a_restart(self, site, tmp_path, untried):
        bundle, ridge = site.send(new_bundle(tmp_path / "tuned")), site.boot()
        passed(ridge)
        site.retain(offer_topic("forest", "ridge", "sounds"), self.offer(site))
        ridge = site.reboot(ridge)
        assert "older" in until(ridge, "refused").error
        assert ridge.sounds == bundle.version

    @pytest.mark.parametrize("chunk", [bytes(CHUNK_BYTES), b"short"], ids=["changed", "cut"])
    def test_a_bundle_that_was_damaged_on_the_way(self, site, tmp_path, chunk, untried):
        bundle = site.send(new_bundle(tmp_path / "tuned"))
        site.retain(chunk_topic("forest", OfferedFile.of(bundle.read("extra.bin")).sha256, 0), chunk)
        ridge = site.boot()
        assert "extra.bin arrived damaged" in until(ridge, "failed").error
        assert ridge.sounds == SHIPPED.version
        site.send(bundle)
        passed(ridge)

    def test_a_signed_bundle_that_does_not_run(self, site, tmp_path):
        networks = {name: b"no network" for name in SHIPPED.manifest.sha256 if name.endswith(".tflite")}
        bundle = site.send(new_bundle(tmp_path / "broken", networks))
        ridge = site.boot()
        until(ridge, "failed")
        assert ridge.sounds == SHIPPED.version
        assert "was not sent" in site.update("send", bundle.path, "--all", status=2)

    def test_a_model_that_always_alerts(self, site, tmp_path):
        thresholds = SHIPPED.manifest.thresholds | {"gunshot": 1e-30}
        bundle = new_bundle(tmp_path / "jumpy", thresholds=thresholds, possible_thresholds={})
        assert "a breeze" in site.update("send", bundle.path, "--all", status=2)

    def test_anything_on_a_node_that_does_not_allow_updates(self, site):
        site.provision("--no-allow-updates")
        site.send_settings("link: {compact: true}")
        ridge = site.boot()
        wait_for(lambda: ridge.step() or ridge.node.link.acknowledged)
        assert not ridge.node.link.retained.wanted and not ridge.updater.reports
        assert "takes no updates" in site.update("revert", "sounds", "--node", "ridge", status=2)

    @pytest.mark.parametrize("text", ["allow: {clips: true}", "mqtt: {password: x}", "node: {id: other}"])
    def test_settings_that_belong_to_the_node_alone(self, site, tmp_path, text):
        (tmp_path / "sent.yaml").write_text(text)
        assert "cannot be changed over the link" in site.update(
            "send", tmp_path / "sent.yaml", "--all", status=2
        )
        site.send_settings(text)
        assert "cannot be changed" in until(site.boot(), "failed").error


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("write", [1, 2, 3, 4, 5])
def test_a_power_cut_at_any_step_leaves_the_old_model_and_the_update_goes_on(
    site, tmp_path, monkeypatch, write, untried
):
    bundle, ridge = site.send(new_bundle(tmp_path / "tuned")), site.boot()
    writes = []

    def cut(path, data, real=update_store.write_atomically):
        writes.append(path)
        if len(writes) == write:
            raise PowerCut
        real(path, data)

    monkeypatch.setattr(update_store, "write_atomically", cut)
    with pytest.raises(PowerCut):
        passed(ridge)
    ridge = site.reboot(ridge)
    assert ridge.sounds == SHIPPED.version
    passed(ridge)
    assert ridge.sounds == bundle.version


def test_an_update_under_which_the_node_keeps_dying_is_given_up(site, tmp_path, untried):
    site.send(new_bundle(tmp_path / "tuned"))
    ridge = site.boot()
    for _ in range(3):
        until(ridge, "probation")
        ridge = site.reboot(ridge)
    assert "restarted 3 times" in until(ridge, "failed").error
    assert ridge.sounds == SHIPPED.version


def test_a_model_that_cannot_keep_up_gives_way_to_the_last_good_one(site, tmp_path, untried):
    good, ridge = site.send(new_bundle(tmp_path / "good")), site.boot()
    passed(ridge)
    site.send(new_bundle(tmp_path / "slow"))
    until(ridge, "probation")
    ridge.node.pipeline.seconds.lost += PROBATION_S / 2
    ridge.step(PROBATION_S)
    assert "keep up" in ridge.report("failed").error
    assert ridge.status().versions["sounds"] == good.version


def test_settings_apply_and_those_that_lose_the_broker_are_taken_back(site):
    site.send_settings("detect: {gunshot: {threshold: 0.77}}\nmqtt: {keepalive_s: 300}")
    ridge = site.boot()
    passed(ridge)
    site.send_settings(f"mqtt: {{port: {free_port()}}}")
    until(ridge, "probation")
    assert ridge.status().thresholds["gunshot"] != 0.77
    ridge.step(PROBATION_S)
    ridge.step(BROKER_WITHIN_S)
    assert ridge.report("failed").error == "the node lost the broker"
    assert ridge.status().thresholds["gunshot"] == 0.77
    wait_for(lambda: ridge.step() or ridge.node.link.acknowledged)
    assert "failed: the node lost the broker" in site.update("status")


def test_an_installed_update_that_no_longer_works_is_left_out_at_the_start(site, tmp_path, untried):
    site.send(new_bundle(tmp_path / "tuned"))
    passed(ridge := site.boot())
    site.send_settings("link: {compact: true}")
    wait_for(lambda: ridge.step(60) or [each.state for each in ridge.updater.reports] == ["active"] * 2)
    folder = ridge.node.setup.config.node.state_dir / "updates"
    next(folder.glob("sounds-*/extra.bin")).write_bytes(b"worn")
    ridge = site.reboot(ridge)
    assert "damaged" in ridge.report("failed").error
    assert ridge.sounds == SHIPPED.version and ridge.node.setup.config.link.compact

    next(folder.glob("settings-*/settings.yaml")).write_text("detect: {dodo: {threshold: 0.5}}")
    with started(lambda: site.config("ridge"), None) as (setup, updater):
        assert setup.config.mqtt and "dodo" in updater.reports[-1].error


def test_chunks_that_no_offer_needs_leave_the_broker(site, tmp_path):
    site.send(new_bundle(tmp_path / "tuned"), ["ridge", "valley"])

    def chunks_left():
        with Connection(site.config("valley").mqtt, "valley") as connection:
            connection.subscribe(["forest-updates/+/0"], SubscribeOptions(qos=0))
            accepted(connection, "nowhere")
            return len(connection.messages)

    site.update("revert", "sounds", "--node", "ridge")
    assert chunks_left()
    site.update("revert", "sounds", "--all")
    assert not chunks_left()


class TestFineTune:
    """Training is stood in for; the rest is real."""

    @pytest.fixture
    def verdicts(self, tmp_path):
        with zipfile.ZipFile(tmp_path / "verdicts.zip", "w") as archive:
            archive.writestr("verdicts/manifest.csv", "path,label\n")
        return tmp_path / "verdicts.zip"

    def test_the_new_model_goes_to_the_first_listening_nodes(self, site, verdicts, tmp_path, monkeypatch):
        def train(command):
            *_, flag, dataset, _, out = command
            assert flag == "--fine-tune" and (dataset / "manifest.csv").exists()
            new_bundle(out)

        monkeypatch.setattr(update_command.subprocess, "call", train)
        site.boot("valley").step()
        wait_for(lambda: site.sender.statuses()["valley"])
        assert "to valley." in site.update("fine-tune", verdicts, "-o", tmp_path / "tuned")
        assert "waiting" in site.update("status")

    def test_nothing_is_sent_if_training_refuses(self, site, verdicts, tmp_path, monkeypatch):
        monkeypatch.setattr(update_command.subprocess, "call", lambda command: 1)
        assert "Nothing was sent" in site.update(
            "fine-tune", verdicts, "-o", tmp_path / "tuned", "--all", status=1
        )
        assert "waiting" not in site.update("status")
