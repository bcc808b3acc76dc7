#!/usr/bin/env bash
# A private Docker engine for a machine that runs none. Needs root and Debian's docker.io.
#   export DOCKER_HOST=$(containers/engine.sh start)
#   containers/engine.sh stop
# It touches neither the firewall nor the network, and keeps its images in HAPWEAVE_ENGINE_DIR.
set -euo pipefail

dir=${HAPWEAVE_ENGINE_DIR:-/var/tmp/hapweave-engine}
export DOCKER_HOST=unix://$dir/docker.sock

engine_pid() { pgrep --pidfile "$dir/docker.pid" --exact dockerd 2>/dev/null; }

start() {
    if ! engine_pid >/dev/null; then
        mkdir -p "$dir"
        # What a killed engine left behind would keep the next one from starting.
        # Even a clean stop leaves the host's network namespace mounted there.
        while umount "$dir/run/netns/default" 2>/dev/null; do :; done
        rm -rf "$dir/docker.pid" "$dir/run"
        echo '{}' >"$dir/daemon.json"
        setsid dockerd --config-file "$dir/daemon.json" --host "$DOCKER_HOST" --pidfile "$dir/docker.pid" \
            --data-root "$dir/data" --exec-root "$dir/run" \
            --bridge=none --iptables=false --ip-forward=false --ip-masq=false \
            </dev/null >"$dir/dockerd.log" 2>&1 &
    fi
    for _ in $(seq 120); do
        if docker version >/dev/null 2>&1; then
            echo "$DOCKER_HOST"
            return
        fi
        sleep 0.5
    done
    tail -n 20 "$dir/dockerd.log" >&2
    echo "The Docker engine did not start. Its log is $dir/dockerd.log." >&2
    exit 1
}

stop() {
    local pid
    pid=$(engine_pid) || return 0
    kill "$pid"
    for _ in $(seq 60); do
        engine_pid >/dev/null || return 0
        sleep 0.5
    done
    echo "The Docker engine (process $pid) is still running." >&2
    exit 1
}

case ${1:-} in
    start | stop) "$1" ;;
    *) echo "usage: $0 start|stop" >&2; exit 2 ;;
esac
