#!/usr/bin/env bash
# Copies into the installation at $1 the Debian libraries that its programs use, with their licences. With
# --for-bare-machine, it counts on nothing there but glibc and the C++ runtime.
set -euo pipefail
prefix=$1
system=$prefix/lib/layerlane/system
notices=$prefix/share/doc/layerlane/notices

# These must be the system's own, to match its drivers, fonts and certificates. What only they need stays out too.
left_out='^(ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z|curl|ssl|crypto|E?GLX?|OpenGL|X11|X11-xcb|xcb'
left_out+='|fontconfig|freetype|harfbuzz|glib-2\.0|dbus-1|udev|xkbcommon|xkbcommon-x11)[.])'
[[ ${2:-} == --for-bare-machine ]] && left_out='^(ld-linux|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)[.])'

credit() {
    local package
    package=$(dpkg-query -S "$(readlink -f "$1")" 2>/dev/null || dpkg-query -S "$(readlink -f "$1" | sed 's|^/usr||')")
    package=${package%%:*}
    install -D -m 644 "/usr/share/doc/$package/copyright" "$notices/$package/copyright"
    dpkg-query -W -f 'Unchanged from Debian, whose source package is ${source:Package} ${source:Version}.\n' \
        "$package" >"$notices/$package/source"
}

bundle_needs_of() {
    local name path
    for name in $(objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'); do
        [[ $name =~ $left_out || -e $system/$name ]] && continue
        path=$(ldd "$1" | awk -v name="$name" '$1 == name { sub(/^.* => /, ""); sub(/ [(]0x.*/, ""); print }')
        [[ $path == /lib/* || $path == /usr/lib/* ]] || continue
        install -D -m 644 "$path" "$system/$name"
        credit "$path"
        bundle_needs_of "$path"
    done
}

bundle_needs_of "$prefix/bin/layerlane-cli"
[[ -e $prefix/bin/engine_tests ]] && bundle_needs_of "$prefix/bin/engine_tests"
if [[ -e $prefix/bin/layerlane ]]; then
    bundle_needs_of "$prefix/bin/layerlane"
    plugins=$(qtpaths6 --plugin-dir)
    for plugin in platforms/libqxcb.so platforminputcontexts/libcomposeplatforminputcontextplugin.so; do
        install -D -m 644 "$plugins/$plugin" "$system/plugins/$plugin"
        credit "$plugins/$plugin"
        bundle_needs_of "$plugins/$plugin"
    done
    printf '[Paths]\nPrefix=../lib/layerlane/system\nPlugins=plugins\n' >"$prefix/bin/qt.conf"
fi
# Debian's notices refer to these.
cp -rL /usr/share/common-licenses "$notices"
