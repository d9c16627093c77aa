"""As much of an engine as our compose files need.

Each service gets its user, groups, environment, read-only root, volumes and tmpfs mounts, no
capabilities, and an address of its own. It can name only the services that it shares a network
with. This must run in mount and network namespaces of its own, which nothing outside can reach.
"""

import contextlib
import re
import subprocess
import time
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

from tools.image import roots
from tools.image.compose import Config
from tools.image.roots import bind, run

_NET = "10.213.47"
_PATIENCE = 300


def seconds(duration: str) -> int:
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(int(number) * units[unit] for number, unit in re.findall(r"(\d+)([hms])", duration))


def make_network() -> None:
    Path("/run/netns").mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "none", "/run/netns")
    run("ip", "link", "add", "bridge0", "up", "type", "bridge")
    run("ip", "address", "add", f"{_NET}.1/24", "dev", "bridge0")


class Container:
    def __init__(self, project: "Project", name: str, cleanup: contextlib.ExitStack) -> None:
        self.name, self.service = name, project.services[name]
        self.log = project.folder / f"{name}.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.root = project.folder / "roots" / name
        self.root.mkdir(parents=True, exist_ok=True)
        if "build" in self.service:
            working = run("buildah", "from", "--pull-never", project.image_of(self.service))
            cleanup.callback(run, "buildah", "rm", working)
            self.image = roots.built(working)
            bind(self.image.root, self.root, read_only=False)
            cleanup.callback(run, "umount", "--lazy", self.root)
        else:
            run("mount", "-t", "tmpfs", "-o", "mode=755", "none", self.root)
            cleanup.callback(run, "umount", "--lazy", self.root)
            self.image = roots.stand_in(self.service["image"], self.root)
        self._mount(project)
        self._connect(project, cleanup)

    def command(self, *words: str) -> list[str]:
        user, group = self.service["user"].split(":")
        groups = ",".join([group, *self.service.get("group_add", [])])
        variables = {
            "HOME": "/tmp",
            **self.image.environment,
            **self.service.get("environment", {}),
        }
        return [
            *("nsenter", f"--net=/run/netns/{self.name}"),
            *("setpriv", "--no-new-privs"),
            *("chroot", f"--userspec={user}:{group}", f"--groups={groups}", str(self.root)),
            *("env", "-i", *(f"{name}={value}" for name, value in variables.items())),
            *words,
        ]

    def execute(self, *words: str, stdin: str = "") -> str:
        return subprocess.run(
            self.command(*words), input=stdin, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    def start(self) -> None:
        """Wait until it is healthy, or has done its job."""
        words = [
            *(self.service["entrypoint"] or self.image.entry_point),
            *(self.service["command"] or self.image.command),
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command(*words), stdout=log, stderr=log)
        one_shot, deadline = self.service["restart"] == "no", time.monotonic() + _PATIENCE
        while not (self.process.poll() == 0 if one_shot else self.healthy()):
            if self.process.poll() not in (None, 0 if one_shot else None):
                raise SystemExit(f"{self.name} failed:\n{self.log.read_text()}")
            if time.monotonic() > deadline:
                raise SystemExit(f"{self.name} never got ready:\n{self.log.read_text()}")
            time.sleep(0.5)

    def healthy(self) -> bool:
        kind, *words = self.service["healthcheck"]["test"]
        words = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run(self.command(*words), capture_output=True).returncode == 0

    def stop(self) -> None:
        if self.process is not None:
            self.process.send_signal(self.image.stop_signal)
            self.process.wait(seconds(self.service.get("stop_grace_period", "10s")))

    def _mount(self, project: "Project") -> None:
        for volume in self.service["volumes"]:
            target, source = self.root / volume["target"][1:], Path(volume["source"])
            if volume["type"] == "volume":
                source = project.folder / "volumes" / source
                source.mkdir(parents=True, exist_ok=True)
                # Docker gives an empty volume what the image has in its place, the owner too.
                fresh = not any(source.iterdir()) and not volume["volume"].get("nocopy")
                if fresh and target.is_dir():
                    run("cp", "--archive", f"{target}/.", source)
            bind(source, target, read_only=volume.get("read_only", False))
        for tmpfs in [*self.service["tmpfs"], "/dev:mode=755", "/dev/shm:mode=1777"]:
            place, options = tmpfs.split(":")
            run("mount", "--mkdir", "-t", "tmpfs", "-o", options, "none", self.root / place[1:])
        for device in ("null", "zero", "urandom"):
            bind(Path("/dev") / device, self.root / "dev" / device, read_only=False)
        run("mount", "--mkdir", "-t", "proc", "none", self.root / "proc")

        networks = self.service.get("networks", {}).keys()
        hosts = [
            f"{project.address(name)} {name}\n"
            for name, other in project.services.items()
            if networks & other.get("networks", {}).keys()
        ]
        (self.root / "etc/hosts").write_text("".join(["127.0.0.1 localhost\n", *hosts]))
        if self.service.get("read_only"):
            run("mount", "-o", "remount,bind,ro", self.root)

    def _connect(self, project: "Project", cleanup: contextlib.ExitStack) -> None:
        run("ip", "netns", "add", self.name)
        cleanup.callback(run, "ip", "netns", "delete", self.name)
        inside = ("ip", "-netns", self.name)
        run("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", self.name)
        cleanup.callback(run, "ip", "link", "delete", self.name)
        run("ip", "link", "set", self.name, "up", "master", "bridge0")
        run(*inside, "address", "add", f"{project.address(self.name)}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            run(*inside, "link", "set", link, "up")
        for name, value in self.service.get("sysctls", {}).items():
            run("nsenter", f"--net=/run/netns/{self.name}", "sysctl", f"{name}={value}")


class Project:
    def __init__(self, config: Config, folder: Path) -> None:
        self.services: dict[str, Config] = config["services"]
        self.folder = folder
        self.containers: dict[str, Container] = {}

    def address(self, name: str) -> str:
        fixed = (self.services[name].get("networks", {}).get("proxy") or {}).get("ipv4_address")
        return fixed or f"{_NET}.{128 + list(self.services).index(name)}"

    def image_of(self, service: Config) -> str:
        return f"localhost/{service.get('image', 'strongroom')}"

    @contextlib.contextmanager
    def up(self) -> Iterator[None]:
        """`up`, and then `down`, which keeps the volumes."""
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        order = list(TopologicalSorter(needs).static_order())
        with contextlib.ExitStack() as cleanup:
            # As in Compose, all are made before any is started: that decides who owns a volume.
            self.containers = {name: Container(self, name, cleanup) for name in order}
            for container in self.containers.values():
                cleanup.callback(container.stop)
                container.start()
            yield
