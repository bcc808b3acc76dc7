#!/usr/bin/env bash
# Put Nextflow in VENV/bin: the one on PATH if it is 25.04 or later, otherwise the jars from Maven Central.
set -euo pipefail

here=$(dirname "$0")
venv=$(cd "${1:?usage: $0 VENV}" && pwd)
launcher=$venv/bin/nextflow
rm -f "$launcher"

if found=$(command -v nextflow) && [[ $("$found" -v 2>&1) =~ version\ ([0-9]+)\.([0-9]+) ]] &&
    ((10#${BASH_REMATCH[1]}${BASH_REMATCH[2]} >= 2504)); then
    ln -s "$(readlink -f "$found")" "$launcher"
    exit
fi

"$here/require.sh" java:default-jre-headless mvn:maven
if ! [[ $(java -version 2>&1) =~ version\ \"([0-9]+) ]] || ((BASH_REMATCH[1] < 17)); then
    echo "Nextflow needs Java 17 or later, but $(command -v java) is older. Put a newer one first on PATH." >&2
    exit 1
fi
rm -rf "$venv/share/nextflow"
mvn --batch-mode --quiet --file "$here/pom.xml" \
    org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$venv/share/nextflow"
install -m 755 "$here/start-nextflow.sh" "$launcher"
