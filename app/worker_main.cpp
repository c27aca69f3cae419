#include "worker/serve.h"

int main(int argc, char** argv) {
    return headroom::serveOneJob({argv, static_cast<std::size_t>(argc)});
}
