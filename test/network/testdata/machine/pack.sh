# Adds systemd and D-Bus to the machine of package qemu.
mkdir -p etc/systemd/system etc/systemd/user
for needed in /lib/systemd/systemd /lib/systemd/systemd-executor /usr/bin/busctl /usr/bin/dbus-daemon; do
  [ ! -e $needed ] || program $needed
done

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

cp "$here/check" "$here/dabs.yaml" .
chmod 755 check
