#!/usr/bin/env bash
# Start Nextflow from the jars in ../share/nextflow. install-nextflow.sh copies this to .venv/bin/nextflow.
set -euo pipefail

jars=$(dirname "$(readlink -f "$0")")/../share/nextflow
options=(-Dfile.encoding=UTF-8 -XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
for package in java.{io,lang,net,nio,nio.file.spi,util,util.regex,util.concurrent.{atomic,locks}} \
    jdk.internal.{misc,vm} sun.nio.{ch,fs} sun.net.www.protocol.{file,ftp,http,https}; do
    options+=("--add-opens=java.base/$package=ALL-UNNAMED")
done

export NXF_CLI="nextflow $*" NXF_OFFLINE=${NXF_OFFLINE:-true}
# shellcheck disable=SC2086  # NXF_OPTS is a list of words
exec java "${options[@]}" ${NXF_OPTS:-} -cp "$jars/*" nextflow.cli.Launcher "$@"
