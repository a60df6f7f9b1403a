"""Programs that run beside a test."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

WATCH = [sys.executable, "-m", "facecue", "watch"]


@dataclass
class Running:
    process: subprocess.Popen
    folder: Path

    def log(self):
        return (self.folder / "stderr").read_text()

    def output(self):
        return (self.folder / "stdout").read_text()

    def events(self, kind):
        events = map(json.loads, self.output().split("\n")[:-1])
        return [event for event in events if event["type"] == kind]

    def stop(self, seconds=30):
        self.process.terminate()
        return self.process.wait(seconds)


@contextmanager
def running(command, folder, environment=None):
    folder = Path(mkdtemp(dir=folder))
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment
        )
    try:
        yield Running(process, folder)
    finally:
        process.kill()
        process.wait()


def resources(pid="self"):
    """A process's resident, peak and anonymous megabytes, its threads and its descriptors."""
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        **{
            name: round(int(status[field].split()[0]) * 1024 / 1e6, 1)
            for name, field in (("megabytes", "VmRSS"), ("peak", "VmHWM"), ("heap", "RssAnon"))
        },
        "threads": int(status["Threads"]),
        "descriptors": len(list((folder / "fd").iterdir())),
    }


def every_output(folder, broker_port, preview_port):
    """Write settings that turn every output on. The command on `end` fails."""
    config = folder / "facecue.toml"
    config.write_text(
        f"""
        mqtt = {{host = '127.0.0.1', port = {broker_port}, snapshot = true, updates = true}}
        snapshots = {{directory = '{folder}/snapshots', max_megabytes = 0.5}}
        command = {{on_start = ['true'], on_end = ['false']}}
        preview = {{port = {preview_port}}}
        """
    )
    return config
