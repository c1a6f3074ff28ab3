# machine.sh WAY DIR runs in new namespaces. Overlays take what dpkg and useradd write.
set -eux
way=$1 dir=$2/$1
for folder in usr etc var; do
  mkdir -p "$dir/$folder/upper" "$dir/$folder/work"
  mount -t overlay -o "lowerdir=/$folder,upperdir=$dir/$folder/upper,workdir=$dir/$folder/work" overlay "/$folder"
done
ip link set lo up
cp "$(dirname "$0")/account.sh" "$dir"
useradd --create-home --home-dir "$dir/home" --shell /bin/sh newcomer

prefix=$2/prefix
if [ "$way" = deb ]; then
  prefix=/usr
  rm -f /usr/bin/aa-enabled # so that this kernel's own profiles are left alone
  # Slim images would leave the man pages out.
  install() { dpkg --no-triggers --path-include='*' -i "$2"/dist/paddock_*_amd64.deb; }
  rm -f /etc/apparmor.d/abi/4.0
  install "$@"
  test ! -L /etc/apparmor.d/paddock
fi

setpriv --reuid newcomer --regid newcomer --clear-groups \
  env -i HOME="$dir/home" USER=newcomer PATH="$prefix/bin:/usr/bin:/bin" sh "$dir/account.sh" "$prefix"

if [ "$way" = deb ]; then
  # As on a system with AppArmor 4.
  mkdir -p /etc/apparmor.d/abi && touch /etc/apparmor.d/abi/4.0
  install "$@"
  grep -q 'userns,' /etc/apparmor.d/paddock
  test -z "$(dpkg --verify paddock)"
  dpkg --no-triggers --purge paddock
  test ! -L /etc/apparmor.d/paddock
  test ! -e /usr/bin/dabs
  test ! -e /usr/bin/paddock-helper
fi
echo all done
