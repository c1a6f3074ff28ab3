# Turns the three folders into repositories, and imports them.
set -e
cd "$(dirname "$0")"
for folder in shop web payments; do
	git init -q -b main "$folder"
	git -C "$folder" add -A
	git -C "$folder" commit -qm Start
done
dim project create shop --repos repos.yml --yes
