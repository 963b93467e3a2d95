// A kernel for testing the HIP device with no help from roller's compiler. Its arguments have a gap.
extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 64))) void scale(int factor, int* values) {
    values[__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x()] *= factor;
}
