#!/bin/sh
# Packs DIR/initrd: busybox, dabs, systemd, D-Bus and the modules of kernel VERSION.
set -eu
here=$(cd "$(dirname "$0")" && pwd) root=$1/root version=$2
mkdir -p "$root/usr/bin" "$root/usr/lib" "$root/usr/lib64" "$root/etc/systemd/system" "$root/etc/systemd/user"
cd "$root"
ln -s usr/bin bin; ln -s usr/bin sbin; ln -s usr/lib lib; ln -s usr/lib64 lib64

copy() { for file; do mkdir -p "./$(dirname "$file")" && cp -L "$file" "./$file"; done; }
cp "$(command -v busybox)" "$(command -v dabs)" bin/
for program in /lib/systemd/systemd /lib/systemd/systemd-executor /usr/bin/busctl /usr/bin/dbus-daemon; do
  [ ! -e $program ] || copy $program $(ldd $program | grep -o '/[^ ]*')
done
modules=/lib/modules/$version
for name in overlay nft_tproxy nft_fib_inet nft_log nfnetlink_log crc32c_generic; do
  for module in $(grep "/$name\.ko[^ ]*:" "$modules/modules.dep" | tr -d :); do copy "$modules/$module"; done
done
copy "$modules/modules.dep" "$modules/modules.alias"

printf 'root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n' >etc/passwd
printf 'root:x:0:\nann:x:1000:\n' >etc/group
echo ID=test >etc/os-release
echo 0123456789abcdef0123456789abcdef >etc/machine-id
echo '192.0.2.1 named.test' >etc/hosts
for bus in system session; do
  echo "<busconfig><type>$bus</type><listen>systemd:</listen><policy context='default'><allow user='*'/><allow own='*'/>
    <allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>" >etc/$bus.conf
done

unit() { printf "[Unit]\nDefaultDependencies=no\n$2\n" >"etc/systemd/$1"; }
unit system/dbus.socket '[Socket]\nListenStream=/run/dbus/system_bus_socket'
unit user/dbus.socket '[Socket]\nListenStream=%%t/bus'
unit system/dbus.service 'Requires=dbus.socket\nAfter=dbus.socket\n[Service]\nExecStart=/bin/dbus-daemon --config-file=/etc/system.conf'
unit user/dbus.service 'Requires=dbus.socket\nAfter=dbus.socket\n[Service]\nExecStart=/bin/dbus-daemon --config-file=/etc/session.conf'
unit user/default.target 'Wants=dbus.service'
unit system/default.target 'Wants=dbus.service user@1000.service check.service'
unit system/user@1000.service 'After=dbus.service\n[Service]\nUser=ann\nSlice=user-1000.slice\nDelegate=cpu memory pids\nType=notify
Environment=XDG_RUNTIME_DIR=/run/user/1000\nExecStart=/lib/systemd/systemd --user'
unit system/check.service 'After=user@1000.service\n[Service]\nExecStart=/bin/sh /init systemd\nStandardOutput=tty\nTTYPath=/dev/ttyS0'

cp "$here/init" "$here/check" "$here/dabs.yaml" .
chmod 755 init check
find . | busybox cpio -o -H newc -R 0:0 >../initrd
