provider "azurerm" {
  features {}
}

resource "azurerm_resource_group" "shop" {
  name     = "shop"
  location = "uksouth"
}

resource "azurerm_virtual_network" "shop" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.shop.name
  location            = azurerm_resource_group.shop.location
  address_space       = ["10.100.0.0/16"]
}

resource "azurerm_subnet" "nodes" {
  name                 = "nodes"
  resource_group_name  = azurerm_resource_group.shop.name
  virtual_network_name = azurerm_virtual_network.shop.name
  address_prefixes     = ["10.100.0.0/24"]
}

resource "azurerm_kubernetes_cluster" "shop" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.shop.name
  location            = azurerm_resource_group.shop.location
  dns_prefix          = "shop"

  identity {
    type = "SystemAssigned"
  }
  default_node_pool {
    name           = "system"
    vm_size        = "Standard_D2ds_v5"
    node_count     = 1
    vnet_subnet_id = azurerm_subnet.nodes.id
    upgrade_settings {
      max_surge = "10%"
    }
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "workload" {
  name                  = "workloadpool"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
  vm_size               = "Standard_D2ds_v5"
  node_count            = 1
  node_labels           = { role = "workload" }
  vnet_subnet_id        = azurerm_subnet.nodes.id
  upgrade_settings {
    max_surge = "10%"
  }
}

output "kubeconfig" {
  value     = azurerm_kubernetes_cluster.shop.kube_config_raw
  sensitive = true
}
