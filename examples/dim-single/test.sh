set -e
greet Ada | grep -q 'Ada'
greet | grep -q 'world'
echo 'tests passed'
