#!/usr/bin/env bash
# The installed command. Under sudo it runs as the service does: the same user, settings and data.
# Running as root itself would leave files that the service cannot write.
set -euo pipefail

release=$(dirname "$(readlink -f "$0")") # /opt/SERVICE/releases/ID
service=$(basename "${release%/releases/*}")
root=${release%/opt/*}

[[ $(id -u) == 0 ]] || exec "$release/bin/forest-edge" "$@"

settings=node.yaml
[[ $service == forest-edge ]] || settings=station.yaml
umask 077
exec runuser -u "$service" -- env \
    FOREST_EDGE_CONFIG="$root/etc/$service/$settings" \
    STATE_DIRECTORY="$root/var/lib/$service" \
    NUMBA_CACHE_DIR="$root/var/cache/$service" \
    "$release/bin/forest-edge" "$@"
