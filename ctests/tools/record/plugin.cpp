// A library that the programs here load and unload.
#include <stdexcept>

extern "C" __attribute__((noipa)) void spin_in_plugin(int spins)
{
    for (volatile int left = spins; left > 0;)
        left = left - 1;
}

extern "C" void throw_from_plugin(int spins)
{
    spin_in_plugin(spins);
    throw std::runtime_error("from the plug-in");
}
