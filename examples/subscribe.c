/* Prints the state of autofocus for each frame.
 *
 *   apt install libzmq3-dev libmsgpack-dev
 *   cc examples/subscribe.c -o subscribe $(pkg-config --cflags --libs libzmq msgpack)
 *   ./subscribe ipc:///run/rtdefocus/publish
 */
#include <msgpack.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

static const char TOPIC[] = "focus"; /* with its closing zero byte, as on the wire */

static msgpack_object field(msgpack_object map, const char *name) {
    for (uint32_t i = 0; i < map.via.map.size; i++) {
        msgpack_object_str key = map.via.map.ptr[i].key.via.str;
        if (key.size == strlen(name) && !memcmp(key.ptr, name, key.size)) return map.via.map.ptr[i].val;
    }
    return (msgpack_object){MSGPACK_OBJECT_NIL};
}

int main(int argc, char **argv) {
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
    if (argc != 2 || zmq_connect(socket, argv[1])) return fprintf(stderr, "usage: %s ENDPOINT\n", argv[0]), 2;
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, TOPIC, sizeof TOPIC);

    zmq_msg_t part;
    msgpack_unpacked message;
    zmq_msg_init(&part);
    msgpack_unpacked_init(&message);
    while (zmq_msg_recv(&part, socket, 0) >= 0) {
        size_t start = sizeof TOPIC;
        if (msgpack_unpack_next(&message, zmq_msg_data(&part), zmq_msg_size(&part), &start) <= 0) continue;
        msgpack_object state = field(message.data, "state"), position = field(message.data, "position");
        printf("%.*s", (int)state.via.str.size, state.via.str.ptr);
        if (position.type == MSGPACK_OBJECT_NIL) puts(", the lens is moving");
        else printf(" at %g\n", position.via.f64);
        fflush(stdout);
    }
}
