# initrd.sh DIR VERSION packs DIR/initrd, which adds modules of kernel VERSION and
# a root shell to the first disk, and starts its systemd. DIR/local.ext4, the
# second disk, is /usr/local: what DIR/local holds, the commands, Node and our programs.
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd) modules=/lib/modules/$2
cd "$1"
mkdir -p local/bin root/bin root/new extra/etc/systemd/system/multi-user.target.wants
cp "$(command -v busybox)" root/bin/
cp "$(command -v dabs)" "$(command -v dim)" "$(command -v paddock-helper)" "$(command -v node)" "$here"/programs/* local/bin/
chmod -R 755 local
mkfs.ext4 -q -O ^has_journal -d local local.ext4 512M

modules() {
  into=$1$modules
  shift
  for name; do
    for needed in $(grep "/$name\.ko[^ ]*:" "$modules/modules.dep" | tr -d :); do
      install -D "$modules/$needed" "$into/$needed"
    done
  done
  cp "$modules"/modules.alias* "$modules"/modules.builtin* "$modules"/modules.dep* "$into/"
}
modules root virtio_pci virtio_blk crc32c_generic
modules extra/usr overlay nft_tproxy nft_fib_inet nft_log nfnetlink_log

cat >extra/etc/systemd/system/console.service <<'END'
[Unit]
After=systemd-logind.service systemd-user-sessions.service
[Service]
ExecStart=/bin/sh -c 'echo ready; exec /bin/sh'
TTYPath=/dev/ttyS1
StandardInput=tty
KillSignal=SIGHUP
END
ln -s ../console.service extra/etc/systemd/system/multi-user.target.wants/

cat >root/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_blk crc32c_generic
mount -t ext4 /dev/vda /new
mount -t ext4 /dev/vdb /new/usr/local
[ -e /new/etc/systemd/system/console.service ] || cp -a /extra/. /new/
exec switch_root /new /sbin/init
END
chmod 755 root/init
mv extra root/
cd root
mkdir dev
find . | busybox cpio -o -H newc -R 0:0 >../initrd
