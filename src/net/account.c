#include "net/account.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

bool account_is_loopback(const struct sockaddr *address)
{
    const void *any = address;
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)any)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    if (address->sa_family != AF_INET6)
        return false;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)any)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool account_is_near(int fd)
{
    union endpoint peer = {0};
    return getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) == 0 &&
           (peer.any.sa_family == AF_UNIX || account_is_loopback(&peer.any));
}

static in_port_t describe(const union endpoint *endpoint, uint32_t address[4])
{
    if (endpoint->any.sa_family == AF_INET) {
        address[0] = endpoint->v4.sin_addr.s_addr;
        return endpoint->v4.sin_port;
    }
    memcpy(address, &endpoint->v6.sin6_addr, sizeof endpoint->v6.sin6_addr);
    return endpoint->v6.sin6_port;
}

bool account_of_peer(int fd, uid_t *account)
{
    union endpoint own = {0};
    union endpoint peer = {0};
    if (getsockname(fd, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return false;
    *account = geteuid();
    if (own.any.sa_family == AF_UNIX) /* a pair that this process made */
        return true;

    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)own.any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = UINT32_MAX,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct inet_diag_sockid *id = &question.body.id;
    id->idiag_sport = describe(&peer, id->idiag_src);
    id->idiag_dport = describe(&own, id->idiag_dst);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};

    /* The kernel answers while it is being asked, so nothing here waits. */
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool answered = send(kernel, &question, sizeof question, 0) == sizeof question &&
                    recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
    close(kernel);

    /* A closed socket reports root, and one that is gone may be mistaken for a listener. Were it
     * gone and another in its place, ours would no longer be connected. */
    *account = answer.body.idiag_uid;
    return answered && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.body.idiag_inode != 0 && answer.body.idiag_state != TCP_LISTEN &&
           answer.body.id.idiag_dport == id->idiag_dport && account_is_near(fd);
}

bool account_name(uid_t account, char *name, size_t size)
{
    char scratch[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    int status = getpwuid_r(account, &entry, scratch, sizeof scratch, &found);
    if (found)
        snprintf(name, size, "%s", found->pw_name);
    else
        snprintf(name, size, "%u", account);
    return status == 0 || status == ENOENT; /* as with no /etc/passwd */
}
