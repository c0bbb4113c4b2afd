# A QEMU machine of `wrought lab` has a network of its own, and its firmware says how to get out of it:
#   wrought.lab RELAY HOST PORT ADDRESS
# RELAY leads to the service, which calls itself HOST:PORT. The host reaches this machine at ADDRESS.
join_lab() {
  [ $# -eq 4 ] || return 0
  export WROUGHT_ADVERTISE_HOST="$4"
  case $2 in
    *:*) listen="TCP6-LISTEN:$3,bind=[$2]" && ip address replace "$2/128" dev lo ;;
    *[!0-9.]*) listen="TCP4-LISTEN:$3,bind=127.0.0.1" && echo "127.0.0.1 $2" >>/etc/hosts ;;
    *) listen="TCP4-LISTEN:$3,bind=$2" && ip address replace "$2/32" dev lo ;;
  esac
  socat -b 262144 "$listen,fork,reuseaddr,nodelay" "TCP4:$1,nodelay" 2>/dev/null &
}

join_lab $(dmidecode --type 11 2>/dev/null | sed -n 's/.*: wrought\.lab //p')
