#!/bin/sh
# What layerlane-get-cuda added is unknown to dpkg.
set -e
case $1 in
remove | purge)
    rm -rf "/usr/@LAYERLANE_LIBTORCH_FOLDER@"
    rmdir /usr/lib/layerlane 2>/dev/null || true
    ;;
esac
