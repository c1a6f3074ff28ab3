case $1 in
order) exec sh /workspace/web/order.sh "$2" ;;
*) exec "$@" ;;
esac
