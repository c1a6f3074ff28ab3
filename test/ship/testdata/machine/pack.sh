# Adds a disk, Git, the ID mappers and the native driver's own tests.
module virtio_pci virtio_blk
program /usr/bin/git /usr/bin/newuidmap /usr/bin/newgidmap
echo ann:100000:65536 | tee etc/subuid >etc/subgid
truncate -s 1G "$disk" && mke2fs -q -t ext4 "$disk"
(cd "$here" && CGO_ENABLED=0 go test -c -o "$root/bin/native.test" paddock/internal/driver/native)
